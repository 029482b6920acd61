package vm

import (
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/collect"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/steps"
)

// How Google changes each field of a network interface. Any other field takes a new VM.
var (
	nicPlace   = []string{"network", "subnetwork", "networkIP"}
	nicStack   = []string{"stackType", "ipv6AccessConfigs"}
	nicOwnCall = []string{"accessConfigs", "aliasIpRanges"}
)

func nicName(i int) string { return "nic" + strconv.Itoa(i) }

// nicDue returns those of an interface's fields that the plan has changed and the cloud does not have already.
func (e *vmEdit) nicDue(i int, names ...string) []string {
	held, want, live := e.Held.NetworkInterfaces[i], e.Want.NetworkInterfaces[i], &computepb.NetworkInterface{}
	if i < len(e.live.GetNetworkInterfaces()) {
		live = e.live.NetworkInterfaces[i]
	}
	asStated := proto.CloneOf(live)
	likeStated(asStated, want)
	return slices.DeleteFunc(steps.ChangedFields(steps.Only(held, names...), steps.Only(want, names...)), func(name string) bool {
		if name == "accessConfigs" && !steps.DiffersIn(held, want, name) && !steps.DiffersIn(steps.StatedForm(asStated), want, name) {
			return true // stating a default must not cost the VM its ephemeral address
		}
		// An interface cannot be without these, so one that is no longer stated stays as it is.
		return steps.AlreadySo(name, live, held, want) || slices.Contains(nicPlace, name) && !plan.States(want, name)
	})
}

func (e *vmEdit) fixedInterfaces() (fixed []string) {
	if len(e.Held.NetworkInterfaces) != len(e.Want.NetworkInterfaces) {
		return []string{"number of network interfaces"}
	}
	for i, want := range e.Want.NetworkInterfaces {
		others := collect.Minus(steps.ChangedFields(e.Held.NetworkInterfaces[i], want), slices.Concat(nicPlace, nicStack, nicOwnCall))
		for _, name := range e.nicDue(i, others...) {
			fixed = append(fixed, name+" on "+nicName(i))
		}
	}
	return fixed
}

func (e *vmEdit) movedInterfaces() (moved []string) {
	for i := range e.Want.NetworkInterfaces {
		for _, name := range e.nicDue(i, nicPlace...) {
			moved = append(moved, name+" of "+nicName(i))
		}
	}
	return moved
}

// changeInterface adds a step that gives some fields of an interface the values that they have in to.
func (e *vmEdit) changeInterface(i int, step job.Step, to *computepb.NetworkInterface, names ...string) {
	step.Call.Interface = nicName(i)
	if step.Call.Verb == job.UpdateNetworkInterface {
		step.Call.Was, step.Call.Body = plan.Canonical(steps.Only(e.Held.NetworkInterfaces[i], names...)), plan.Canonical(steps.Only(to, names...))
	}
	next := proto.CloneOf(e.Held)
	steps.CopyFields(next.NetworkInterfaces[i], to, names...)
	e.Advance(step, next)
}

func (e *vmEdit) moveInterfaces() {
	for i, want := range e.Want.NetworkInterfaces {
		if moved := e.nicDue(i, nicPlace...); len(moved) > 0 {
			e.changeInterface(i, job.Step{Title: "Set the " + plan.Each(moved) + " of " + nicName(i), Reason: offReason,
				Call: &job.Call{Verb: job.UpdateNetworkInterface}}, want, nicPlace...)
		}
	}
}

// changeInterfaces removes addresses and ranges, or adds them. Google does not do both in one call, and what is added
// may belong to the subnet that the interface moves to in between.
func (e *vmEdit) changeInterfaces(adding bool) {
	for i, want := range e.Want.NetworkInterfaces {
		held, of := e.Held.NetworkInterfaces[i], " of "+nicName(i)
		kept := slices.DeleteFunc(slices.Clone(held.AliasIpRanges), func(alias *computepb.AliasIpRange) bool {
			return !slices.ContainsFunc(want.AliasIpRanges, func(other *computepb.AliasIpRange) bool { return proto.Equal(alias, other) })
		})
		patch := func(title string, to *computepb.NetworkInterface, names ...string) {
			e.changeInterface(i, job.Step{Title: title + of, Reason: steps.LiveReason, Call: &job.Call{Verb: job.UpdateNetworkInterface}}, to, names...)
		}
		switch {
		case !adding && len(kept) < len(held.AliasIpRanges):
			patch("Remove alias ranges", &computepb.NetworkInterface{AliasIpRanges: kept}, "aliasIpRanges")
		case adding && len(kept) < len(want.AliasIpRanges):
			patch("Add alias ranges", want, "aliasIpRanges")
		}
		if stack := e.nicDue(i, nicStack...); adding && len(stack) > 0 {
			patch("Set the "+plan.Each(stack), want, stack...)
		}
		due := len(e.nicDue(i, "accessConfigs")) > 0
		switch {
		case due && !adding && len(held.AccessConfigs) > 0:
			e.changeInterface(i, job.Step{Title: "Remove the external address" + of, Reason: "Live, but connections through it end.",
				Call: &job.Call{Verb: job.DeleteAccessConfig}}, &computepb.NetworkInterface{}, "accessConfigs")
		case adding && len(held.AccessConfigs) == 0 && len(want.AccessConfigs) > 0:
			e.changeInterface(i, job.Step{Title: "Add the external address" + of, Reason: steps.LiveReason,
				Call: &job.Call{Verb: job.AddAccessConfig, Body: plan.Canonical(want.AccessConfigs[0])}}, want, "accessConfigs")
		}
	}
}

// stands reports whether an alias range of the cloud's is one that a plan states. A plan may state only a size, such
// as /28, and leave the addresses to Google.
func stands(live, stated *computepb.AliasIpRange) bool {
	cidr := stated.GetIpCidrRange()
	return live.GetSubnetworkRangeName() == stated.GetSubnetworkRangeName() && (live.GetIpCidrRange() == cidr ||
		live.GetIpCidrRange() == cidr+"/32" || strings.HasPrefix(cidr, "/") && strings.HasSuffix(live.GetIpCidrRange(), cidr))
}

// mergeAliases keeps the cloud's ranges that the plan still stands for or never stated, and adds the plan's others.
func mergeAliases(live, was, is []*computepb.AliasIpRange) []json.RawMessage {
	merged, wanted := []json.RawMessage{}, slices.Clone(is)
	for _, alias := range live {
		stood := func(stated *computepb.AliasIpRange) bool { return stands(alias, stated) }
		if at := slices.IndexFunc(wanted, stood); at >= 0 {
			wanted = slices.Delete(wanted, at, at+1)
		} else if slices.ContainsFunc(was, stood) {
			continue
		}
		merged = append(merged, plan.Canonical(alias))
	}
	for _, alias := range wanted {
		merged = append(merged, plan.Canonical(alias))
	}
	return merged
}
