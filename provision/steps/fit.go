package steps

import (
	"maps"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/collect"
	"drover/internal/job"
	"drover/internal/plan"
)

// Sides reads a call's Was and Body.
func Sides[T any, M interface {
	*T
	proto.Message
}](call *job.Call) (was, is M) {
	return Decode(call.Was, M(new(T))), Decode(call.Body, M(new(T)))
}

// MergeMap changes in the cloud's map what differs between the plan's older and newer one.
func MergeMap[K comparable, V comparable](live, was, is map[K]V) map[K]V {
	return collect.Merge(live, was, is, func(a, b V) bool { return a == b })
}

// MergeSet is MergeMap for a list in which order means nothing.
func MergeSet[T comparable](live, was, is []T) []T {
	return append(collect.Minus(live, collect.Minus(was, is)), collect.Minus(collect.Minus(is, was), live)...)
}

// FitLabels serves VMs and disks, whose requests are spelt alike.
func FitLabels(call *job.Call, live map[string]string, fingerprint string) bool {
	was, is := Sides[computepb.InstancesSetLabelsRequest](call)
	labels := MergeMap(live, was.Labels, is.Labels)
	call.Body = plan.Canonical(&computepb.InstancesSetLabelsRequest{Labels: labels, LabelFingerprint: &fingerprint})
	return !maps.Equal(labels, live)
}

// FitPolicies serves VMs and disks too. Google refuses to add a policy twice, or to remove one that is not there.
func FitPolicies(call *job.Call, live []string) bool {
	request := Decode(call.Body, &computepb.InstancesAddResourcePoliciesRequest{})
	request.ResourcePolicies = slices.DeleteFunc(request.ResourcePolicies, func(policy string) bool {
		return slices.Contains(LinksOf(live), plan.LinkOf(policy)) == (call.Verb == job.AddResourcePolicies)
	})
	call.Body = plan.Canonical(request)
	return len(request.ResourcePolicies) > 0
}

// FitDisk adapts a call to the disk as it is now, and reports whether the call is still needed.
func FitDisk(call *job.Call, disk *computepb.Disk) bool {
	switch call.Verb {
	case job.Resize:
		return Decode(call.Body, &computepb.DisksResizeRequest{}).GetSizeGb() > disk.GetSizeGb()
	case job.SetLabels:
		return FitLabels(call, disk.GetLabels(), disk.GetLabelFingerprint())
	case job.AddResourcePolicies, job.RemoveResourcePolicies:
		return FitPolicies(call, disk.GetResourcePolicies())
	default:
		return true
	}
}
