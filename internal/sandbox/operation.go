package sandbox

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"
)

const (
	// Google promises to keep a finished operation for an hour, and no longer.
	operationRetention = time.Hour
	maxWait            = 2 * time.Minute
)

type operation struct {
	Path      string
	ID        uint64
	Type      string
	Target    string
	TargetID  uint64
	RequestID string `json:",omitempty"`
	Note      string `json:",omitempty"` // set on Google's own operations alone
	Call      *call  `json:",omitempty"`
	Started   time.Time
	Due       time.Time
	Ended     time.Time `json:",omitzero"`
	Failure   *apiError `json:",omitempty"`
	Warnings  []string  `json:",omitempty"`
}

var validUUID = regexp.MustCompile(`^(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$`)

func (c *Cloud) startOperation(r *call) (any, error) {
	requestID := r.Query.Get("requestId")
	if r.Verb == "applyUpdatesToInstances" {
		requestID = "" // the method has none
	}
	if requestID != "" && (!validUUID.MatchString(requestID) || strings.Trim(requestID, "0-") == "") {
		return nil, invalid("requestId", requestID, "Must be a valid UUID other than zero.")
	}
	if first, ok := c.Requests[requestID]; ok {
		return showOperation(c.Operations[first]), c.save()
	}
	if _, err := c.mutations[r.Route](r); err != nil {
		return nil, err
	}
	r.NewID = c.newID()
	targetID := r.NewID
	if target, ok := c.kinds[r.Collection].find(r).(interface{ GetId() uint64 }); ok {
		targetID = target.GetId()
	}
	op := c.newOperation(operationType(r), r.path(), targetID)
	op.Call, op.RequestID = r, requestID
	c.enqueue(op)
	if requestID != "" {
		c.Requests[requestID] = op.Path
	}
	return showOperation(op), c.save()
}

func (c *Cloud) enqueue(op *operation) {
	if c.has(StuckOperations()) {
		c.Stuck = append(c.Stuck, op.Path)
		return
	}
	op.Due = c.Now.Add(c.opts.OpDelay)
	c.Queue = append(c.Queue, op.Path)
}

func (c *Cloud) releaseOperations() {
	for _, op := range c.Stuck {
		c.enqueue(c.Operations[op])
	}
	c.Stuck = nil
}

// method names a call as Google's reference does.
func (r *call) method() string {
	verb, _, _ := strings.Cut(r.Route, " ")
	switch {
	case r.Verb != "":
		return r.Verb
	case verb == http.MethodPost:
		return "insert"
	case verb == http.MethodPut:
		return "update"
	case verb == http.MethodGet && r.Name == "" && r.Collection != "":
		return "list"
	}
	return strings.ToLower(verb)
}

// operationType is dotted for some resources and bare for others, as at Google.
func operationType(r *call) string {
	if strings.HasPrefix(r.Collection, "instanceGroup") || r.Collection == "autoscalers" {
		return "compute." + r.Collection + "." + r.method()
	}
	return r.method()
}

func (c *Cloud) newOperation(opType, target string, targetID uint64) *operation {
	id := c.newID()
	name := fmt.Sprintf("operation-%d-%013x-%08x-%08x", c.Now.UnixMilli(), c.Now.UnixMicro(), id>>32, uint32(id))
	op := &operation{
		Path: join(scopeOf(target), "operations", name), ID: id,
		Type: opType, Target: target, TargetID: targetID, Started: c.Now,
	}
	c.Operations[op.Path] = op
	return op
}

// recordSystemEvent notes what Google did to a VM by itself.
func (c *Cloud) recordSystemEvent(opType string, v *vm, note string) {
	op := c.newOperation(opType, v.Path, v.ID)
	op.Note = note
	c.finish(op, nil)
}

func (c *Cloud) runNextOperation() {
	op := c.Operations[c.Queue[0]]
	c.Queue = c.Queue[1:]
	err := c.takePlannedFailure(op.Target)
	if err == nil {
		var commit change
		if commit, err = c.mutations[op.Call.Route](op.Call); err == nil {
			err = commit()
			op.Warnings = op.Call.warnings
		}
	}
	// Deleting a group is the one operation that waits for VMs.
	if g := c.Groups[op.Target]; err == nil && g != nil && g.Deleting {
		g.Mourners = append(g.Mourners, op.Path)
		return
	}
	c.finish(op, err)
}

func (c *Cloud) finish(op *operation, err error) {
	op.Ended, op.Call = c.Now, nil
	if err != nil {
		op.Failure = asAPIError(err)
	}
	c.Finished = append(c.Finished, op.Path)
}

func (c *Cloud) forgetOldOperations() {
	for len(c.Finished) > 0 {
		op := c.Operations[c.Finished[0]]
		if c.Now.Sub(op.Ended) <= operationRetention {
			return
		}
		delete(c.Operations, op.Path)
		delete(c.Requests, op.RequestID)
		c.Finished = c.Finished[1:]
	}
}

// busy reports whether an operation on the resource has yet to take effect.
func (c *Cloud) busy(resource string) bool {
	targets := func(op string) bool { return c.Operations[op].Target == resource }
	return slices.ContainsFunc(c.Queue, targets) || slices.ContainsFunc(c.Stuck, targets)
}

// await returns when the operation is DONE, after [maxWait], or when ctx ends.
func (c *Cloud) await(ctx context.Context, opPath string) {
	deadline := c.opts.Clock.Now().Add(maxWait)
	for {
		next := c.nextProgress(opPath)
		now := c.opts.Clock.Now()
		if next.IsZero() || !now.Before(deadline) {
			return
		}
		select {
		case <-ctx.Done():
			return
		case <-c.opts.Clock.After(min(next.Sub(now), deadline.Sub(now))):
		}
	}
}

// nextProgress says when the operation may have ended; the zero time if it has.
func (c *Cloud) nextProgress(opPath string) time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.advance()
	op := c.Operations[opPath]
	switch {
	case op == nil || !op.Ended.IsZero():
		return time.Time{}
	case slices.Contains(c.Stuck, opPath):
		return c.Now.Add(time.Second) // nothing foretells when the fault is lifted
	case op.Due.After(c.Now):
		return op.Due
	}
	at, _ := c.nextEvent()
	return at
}

func showOperation(op *operation) proto.Message {
	out := &pb.Operation{
		Kind: new("compute#operation"), Id: &op.ID, Name: new(path.Base(op.Path)), SelfLink: link(op.Path),
		OperationType: &op.Type, TargetLink: link(op.Target), TargetId: &op.TargetID,
		ClientOperationId: optional(op.RequestID), User: new("drover@" + Project + ".iam.gserviceaccount.com"),
		InsertTime: stamp(op.Started), StartTime: stamp(op.Started),
		Status: new(pb.Operation_RUNNING), Progress: new(int32(0)),
	}
	out.Zone, out.Region = placeLinks(scopeOf(op.Path))
	if op.Note != "" {
		out.User, out.StatusMessage = new("system"), &op.Note
	}
	if !op.Ended.IsZero() {
		out.Status, out.Progress, out.EndTime = new(pb.Operation_DONE), new(int32(100)), stamp(op.Ended)
	}
	for _, message := range op.Warnings {
		out.Warnings = append(out.Warnings, &pb.Warnings{Code: new("NOT_CRITICAL_ERROR"), Message: &message})
	}
	if e := op.Failure; e != nil {
		out.Error = &pb.Error{Errors: e.entries()}
		out.HttpErrorStatusCode, out.HttpErrorMessage = new(int32(e.Status)), new(strings.ToUpper(http.StatusText(e.Status)))
	}
	return out
}
