package rollout

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/fleet"
	"drover/internal/health"
	"drover/internal/job"
	"drover/internal/plan"
)

var (
	groupLink = plan.Link{Project: "p", Location: "us-central1-a", Collection: plan.Groups, Name: "web"}
	old       = job.Version{Template: plan.Link{Project: "p", Collection: plan.Templates, Name: "old"}}
	next      = job.Version{Template: plan.Link{Project: "p", Collection: plan.Templates, Name: "next"}}
	noon      = time.Date(2026, time.June, 1, 12, 0, 0, 0, time.UTC)
)

// groupOf draws a group that is set to a version, with a letter for each VM: o for the old version and n for the next, in
// upper case if it fails its check. The VMs are named a, b, c and so on.
func groupOf(set job.Version, vms string) *fleet.Group {
	g := &fleet.Group{Link: groupLink, Manager: &computepb.InstanceGroupManager{TargetSize: new(int32(len(vms))), InstanceTemplate: new(set.Template.String())}}
	check := &health.Source{Name: "the check", Verdicts: map[string]health.Report{}}
	for i, letter := range vms {
		name, version := string(rune('a'+i)), old
		if letter == 'n' || letter == 'N' {
			version = next
		}
		check.Verdicts[name] = health.Report{State: health.Healthy}
		if letter == 'O' || letter == 'N' {
			check.Verdicts[name] = health.Report{State: health.Unhealthy, Why: "it fails"}
		}
		g.VMs = append(g.VMs, fleet.VM{Link: plan.Link{Project: "p", Location: groupLink.Location, Collection: plan.Instances, Name: name},
			ManagedInstance: &computepb.ManagedInstance{Id: new(uint64(i + 1)), CurrentAction: new("NONE"), InstanceStatus: new("RUNNING"),
				Version: &computepb.ManagedInstanceVersion{InstanceTemplate: new(version.Template.String())}}})
	}
	return g.WithHook(check)
}

func stateful(g *fleet.Group) *fleet.Group {
	g.Manager.StatefulPolicy = &computepb.StatefulPolicy{PreservedState: &computepb.StatefulPolicyPreservedState{
		Disks: map[string]*computepb.StatefulPolicyPreservedStateDiskDevice{"state": {}}}}
	return g
}

func options() plan.Rollout {
	return plan.Rollout{Steps: []plan.Amount{{Value: 1}, {Value: 25, Percent: true}}, Soak: new(time.Minute), Deadline: new(5 * time.Minute), OnFailure: plan.FailureRollback}
}

func requestFor(g *fleet.Group) Request {
	return Request{Group: g, To: next, Options: options(), Templates: map[plan.Link]*computepb.InstanceProperties{
		old.Template: {MachineType: new("e2-small")}, next.Template: {MachineType: new("e2-medium")}}}
}

// said sums a decision up: its end, its hook call, or its call with the size or the VMs.
func said(d Decision) string {
	switch {
	case d.End != "":
		return string(d.End)
	case d.Hook != nil:
		return string(d.Hook.Event) + " " + d.Hook.VM.Name
	case d.Call == nil:
		return "wait"
	case d.Call.Verb == job.Resize:
		return fmt.Sprint("resize ", d.Call.Size)
	}
	var body struct{ Instances []string }
	_ = json.Unmarshal(d.Call.Body, &body) // a patch has none
	words := []string{string(d.Call.Verb)}
	for _, vm := range body.Instances {
		words = append(words, plan.ShortName(vm))
	}
	return strings.Join(words, " ")
}
