// Package operation simulates Compute Engine's operations: a call is accepted
// at once, and takes effect or fails one delay later.
package operation

import (
	"fmt"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/fault"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/rest"
	"drover/internal/sandbox/sim"
	"drover/internal/sandbox/values"
)

// A Controller holds the operations.
type Controller struct {
	*sim.World
	apply func(*rest.Call) error

	ByPath   map[string]*Operation
	queue    []string          // those yet to take effect, in order
	stuck    []string          // those that wait for [fault.StuckOperations] to be lifted, in order
	finished []string          // those that are DONE, oldest first
	requests map[string]string // paths by requestId
}

// New returns a controller that hands each call to apply when its operation is due.
func New(world *sim.World, apply func(*rest.Call) error) *Controller {
	c := &Controller{World: world, apply: apply}
	c.ByPath, c.requests = sim.KeepMap[*Operation](c.World, "Operations"), sim.KeepMap[string](c.World, "Requests")
	c.Keep("Queue", &c.queue)
	c.Keep("Stuck", &c.stuck)
	c.Keep("Finished", &c.finished)
	c.AddEvents(c.next)
	return c
}

// Retention is how long Google promises to keep a finished operation, and no longer.
const Retention = time.Hour

// An Operation keeps its call until it has ended.
type Operation struct {
	Path      string
	ID        uint64
	Type      string
	Target    string
	TargetID  uint64
	RequestID string     `json:",omitempty"`
	Note      string     `json:",omitempty"` // set on Google's own operations alone
	Call      *rest.Call `json:",omitempty"`
	Started   time.Time
	Due       time.Time
	Ended     time.Time       `json:",omitzero"`
	Failure   *apierror.Error `json:",omitempty"`
	Warnings  []string        `json:",omitempty"`
}

var validUUID = regexp.MustCompile(`^(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

// Start queues an operation for a call that check accepts. A repeated requestId returns the first operation, unchecked.
func (c *Controller) Start(r *rest.Call, check func() (targetID uint64, err error)) (*Operation, error) {
	requestID := r.Query.Get("requestId")
	if r.Verb == "applyUpdatesToInstances" {
		requestID = "" // the method has none
	}
	if requestID != "" && (!validUUID.MatchString(requestID) || strings.Trim(requestID, "0-") == "") {
		return nil, apierror.Invalid("requestId", requestID, "Must be a valid UUID other than zero.")
	}
	if first, ok := c.requests[requestID]; ok {
		return c.ByPath[first], nil
	}
	targetID, err := check()
	if err != nil {
		return nil, err
	}
	op := c.newOperation(operationType(r), r.Path(), targetID)
	op.Call, op.RequestID = r, requestID
	c.enqueue(op)
	if requestID != "" {
		c.requests[requestID] = op.Path
	}
	return op, nil
}

func (c *Controller) enqueue(op *Operation) {
	if c.Faults.Has(fault.StuckOperations()) {
		c.stuck = append(c.stuck, op.Path)
		return
	}
	op.Due = c.Now.Add(c.OpDelay)
	c.queue = append(c.queue, op.Path)
}

// ReleaseStuck queues the operations that [fault.StuckOperations] held back.
func (c *Controller) ReleaseStuck() {
	for _, op := range c.stuck {
		c.enqueue(c.ByPath[op])
	}
	c.stuck = nil
}

// operationType is dotted for some resources and bare for others, as at Google.
func operationType(r *rest.Call) string {
	if strings.HasPrefix(r.Collection, "instanceGroup") || r.Collection == "autoscalers" {
		return "compute." + r.Collection + "." + r.Method()
	}
	return r.Method()
}

func (c *Controller) newOperation(opType, target string, targetID uint64) *Operation {
	id := c.NewID()
	name := fmt.Sprintf("operation-%d-%013x-%08x-%08x", c.Now.UnixMilli(), c.Now.UnixMicro(), id>>32, uint32(id))
	op := &Operation{
		Path: link.Join(link.Scope(target), "operations", name), ID: id,
		Type: opType, Target: target, TargetID: targetID, Started: c.Now,
	}
	c.ByPath[op.Path] = op
	return op
}

// RecordSystemEvent notes what Google did to a VM by itself.
func (c *Controller) RecordSystemEvent(opType, target string, targetID uint64, note string) {
	op := c.newOperation(opType, target, targetID)
	op.Note = note
	c.Finish(op.Path, nil)
}

func (c *Controller) next() (time.Time, func()) {
	if len(c.queue) == 0 {
		return time.Time{}, nil
	}
	return c.ByPath[c.queue[0]].Due, c.runNext
}

func (c *Controller) runNext() {
	op := c.ByPath[c.queue[0]]
	c.queue = c.queue[1:]
	r := op.Call
	r.Operation = op.Path
	err := c.Faults.TakePlannedFailure(op.Target)
	if err == nil {
		err = c.apply(r)
	}
	op.Warnings = r.Warnings
	if !r.KeepOpen {
		c.Finish(op.Path, err)
	}
}

// Finish makes an operation DONE, with any error.
func (c *Controller) Finish(opPath string, err error) {
	op := c.ByPath[opPath]
	op.Ended, op.Call = c.Now, nil
	if err != nil {
		op.Failure = apierror.From(err)
	}
	c.finished = append(c.finished, op.Path)
}

// ForgetOld drops the operations that ended more than [Retention] ago.
func (c *Controller) ForgetOld() {
	for len(c.finished) > 0 {
		op := c.ByPath[c.finished[0]]
		if c.Now.Sub(op.Ended) <= Retention {
			return
		}
		delete(c.ByPath, op.Path)
		delete(c.requests, op.RequestID)
		c.finished = c.finished[1:]
	}
}

// Busy reports whether an operation on the resource has yet to take effect.
func (c *Controller) Busy(resource string) bool {
	targets := func(op string) bool { return c.ByPath[op].Target == resource }
	return slices.ContainsFunc(c.queue, targets) || slices.ContainsFunc(c.stuck, targets)
}

// NextProgress says when the operation may have ended; the zero time if it has.
func (c *Controller) NextProgress(opPath string) time.Time {
	op := c.ByPath[opPath]
	switch {
	case op == nil || !op.Ended.IsZero():
		return time.Time{}
	case slices.Contains(c.stuck, opPath):
		return c.Now.Add(time.Second) // nothing foretells when the fault is lifted
	case op.Due.After(c.Now):
		return op.Due
	}
	at, _ := c.NextEvent()
	return at
}

// Show returns an operation as the API does.
func Show(op *Operation) proto.Message {
	out := &pb.Operation{
		Kind: new("compute#operation"), Id: &op.ID, Name: new(path.Base(op.Path)), SelfLink: link.To(op.Path),
		OperationType: &op.Type, TargetLink: link.To(op.Target), TargetId: &op.TargetID,
		ClientOperationId: values.Optional(op.RequestID), User: new("drover@" + link.Project + ".iam.gserviceaccount.com"),
		InsertTime: values.Timestamp(op.Started), StartTime: values.Timestamp(op.Started),
		Status: new(pb.Operation_RUNNING), Progress: new(int32(0)),
	}
	out.Zone, out.Region = link.ZoneAndRegion(link.Scope(op.Path))
	if op.Note != "" {
		out.User, out.StatusMessage = new("system"), &op.Note
	}
	if !op.Ended.IsZero() {
		out.Status, out.Progress, out.EndTime = new(pb.Operation_DONE), new(int32(100)), values.Timestamp(op.Ended)
	}
	for _, message := range op.Warnings {
		out.Warnings = append(out.Warnings, &pb.Warnings{Code: new("NOT_CRITICAL_ERROR"), Message: &message})
	}
	if e := op.Failure; e != nil {
		out.Error = &pb.Error{Errors: e.Entries()}
		out.HttpErrorStatusCode, out.HttpErrorMessage = new(int32(e.Status)), new(strings.ToUpper(http.StatusText(e.Status)))
	}
	return out
}
