package decide

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"
	"cloud.google.com/go/container/apiv1/containerpb"
	jsonpatch "github.com/evanphx/json-patch/v5"
	"google.golang.org/protobuf/proto"

	"drover/internal/job"
	"drover/internal/plan"
)

// Fit returns a call as it is to be sent to a target that has just been read, and whether it is needed at all. This is
// where a call gets its fingerprint, and where what others have added to a value that Google replaces whole is kept.
// verbatim is Google's answer to the read, which may have fields that the target's type lacks.
func Fit(call job.Call, target proto.Message, verbatim json.RawMessage) (fitted job.Call, needed bool) {
	if call.Verb == job.Record {
		return call, false
	}
	switch target := target.(type) {
	case *computepb.Instance:
		needed = fitVM(&call, target, verbatim)
	case *computepb.InstanceGroupManager:
		needed = !call.GrowOnly || target.GetTargetSize() < call.Size
	case *computepb.Policy:
		needed = fitPolicy(&call, target)
	case *computepb.Disk:
		needed = fitDisk(&call, target)
	case *containerpb.NodePool:
		needed = fitPool(&call, target)
	default:
		needed = true
	}
	return call, needed
}

// sides reads a call's Was and Body.
func sides[T any, M interface {
	*T
	proto.Message
}](call *job.Call) (was, is M) {
	return decode(call.Was, M(new(T))), decode(call.Body, M(new(T)))
}

// mergeMap changes in the cloud's map what differs between the plan's older and newer one.
func mergeMap[K comparable, V comparable](live, was, is map[K]V) map[K]V {
	merged := map[K]V{}
	maps.Copy(merged, live)
	for key := range was {
		if _, kept := is[key]; !kept {
			delete(merged, key)
		}
	}
	for key, value := range is {
		if old, had := was[key]; !had || old != value {
			merged[key] = value
		}
	}
	return merged
}

// mergeSet is mergeMap for a list in which order means nothing.
func mergeSet[T comparable](live, was, is []T) []T {
	return append(minus(live, minus(was, is)), minus(minus(is, was), live)...)
}

// Stopped reports whether a VM is off.
func Stopped(vm *computepb.Instance) bool {
	return vm.GetStatus() == "TERMINATED" || vm.GetStatus() == "STOPPED"
}

func fitVM(call *job.Call, vm *computepb.Instance, verbatim json.RawMessage) bool {
	attached := attachmentOf(vm, call.Disk)
	switch call.Verb {
	case job.StartVM:
		return vm.GetStatus() != "RUNNING"
	case job.StopVM:
		return !Stopped(vm)
	case job.SetDeletionProtection:
		return vm.GetDeletionProtection() != call.On
	case job.AttachDisk:
		return attached == nil
	case job.DetachDisk, job.SetDiskAutoDelete:
		call.Part = attached.GetDeviceName()
		return attached != nil && (call.Verb == job.DetachDisk || attached.GetAutoDelete() != call.On)
	case job.AddResourcePolicies, job.RemoveResourcePolicies:
		return fitPolicies(call, vm.GetResourcePolicies())
	case job.SetLabels:
		return fitLabels(call, vm.GetLabels(), vm.GetLabelFingerprint())
	case job.SetMetadata:
		return fitMetadata(call, vm.GetMetadata())
	case job.SetTags:
		was, is := sides[computepb.Tags](call)
		tags := mergeSet(vm.GetTags().GetItems(), was.Items, is.Items)
		call.Body = plan.Canonical(&computepb.Tags{Items: tags, Fingerprint: new(vm.GetTags().GetFingerprint())})
		return !slices.Equal(tags, vm.GetTags().GetItems())
	case job.SetScheduling:
		was, is := sides[computepb.Scheduling](call)
		call.Body = plan.Canonical(patched(cmp.Or(vm.GetScheduling(), &computepb.Scheduling{}), records(was, is)))
	case job.Update: // which replaces the whole VM
		was, is := sides[computepb.Instance](call)
		call.Body, _ = jsonpatch.MergePatch(verbatim, records(was, is)) // both are objects
	case job.AddAccessConfig, job.DeleteAccessConfig, job.UpdateNetworkInterface:
		return fitInterface(call, vm)
	}
	return true
}

// attachmentOf returns how a disk is attached to a VM, or nil.
func attachmentOf(vm *computepb.Instance, disk plan.Link) *computepb.AttachedDisk {
	for _, attached := range vm.GetDisks() {
		if !disk.IsZero() && plan.LinkOf(attached.GetSource()) == disk {
			return attached
		}
	}
	return nil
}

// fitLabels serves VMs and disks, whose requests are spelt alike.
func fitLabels(call *job.Call, live map[string]string, fingerprint string) bool {
	was, is := sides[computepb.InstancesSetLabelsRequest](call)
	labels := mergeMap(live, was.Labels, is.Labels)
	call.Body = plan.Canonical(&computepb.InstancesSetLabelsRequest{Labels: labels, LabelFingerprint: &fingerprint})
	return !maps.Equal(labels, live)
}

// fitPolicies serves VMs and disks too. Google refuses to add a policy twice, or to remove one that is not there.
func fitPolicies(call *job.Call, live []string) bool {
	request := decode(call.Body, &computepb.InstancesAddResourcePoliciesRequest{})
	request.ResourcePolicies = slices.DeleteFunc(request.ResourcePolicies, func(policy string) bool {
		has := slices.ContainsFunc(live, func(other string) bool { return plan.LinkOf(other) == plan.LinkOf(policy) })
		return has == (call.Verb == job.AddResourcePolicies)
	})
	call.Body = plan.Canonical(request)
	return len(request.ResourcePolicies) > 0
}

func metadataMap(metadata *computepb.Metadata) map[string]string {
	items := map[string]string{}
	for _, item := range metadata.GetItems() {
		items[item.GetKey()] = item.GetValue()
	}
	return items
}

func fitMetadata(call *job.Call, live *computepb.Metadata) bool {
	was, is := sides[computepb.Metadata](call)
	items := mergeMap(metadataMap(live), metadataMap(was), metadataMap(is))
	merged := &computepb.Metadata{Fingerprint: new(live.GetFingerprint())}
	for _, key := range slices.Sorted(maps.Keys(items)) {
		merged.Items = append(merged.Items, &computepb.Items{Key: &key, Value: new(items[key])})
	}
	call.Body = plan.Canonical(merged)
	return !maps.Equal(items, metadataMap(live))
}

func fitInterface(call *job.Call, vm *computepb.Instance) bool {
	at := slices.IndexFunc(vm.GetNetworkInterfaces(), func(nic *computepb.NetworkInterface) bool { return nic.GetName() == call.Interface })
	if at < 0 {
		return true // for Google to refuse
	}
	nic := vm.NetworkInterfaces[at]
	switch call.Verb {
	case job.AddAccessConfig:
		wanted := decode(call.Body, &computepb.AccessConfig{}).GetNatIP()
		return !slices.ContainsFunc(nic.GetAccessConfigs(), func(has *computepb.AccessConfig) bool { return wanted == "" || has.GetNatIP() == wanted })
	case job.DeleteAccessConfig:
		for _, access := range nic.GetAccessConfigs() {
			call.Part = access.GetName()
		}
		return len(nic.GetAccessConfigs()) > 0
	}
	was, is := sides[computepb.NetworkInterface](call)
	patch := difference("", plan.Canonical(was), plan.Canonical(is))
	if _, moves := patch["subnetwork"]; moves && is.Network != nil {
		patch["network"] = marshal(is.GetNetwork())
	}
	if _, changed := patch["aliasIpRanges"]; changed {
		patch["aliasIpRanges"] = marshal(mergeAliases(nic.GetAliasIpRanges(), was.AliasIpRanges, is.AliasIpRanges))
	}
	patch["fingerprint"] = marshal(nic.GetFingerprint())
	call.Body = patch.json()
	return true
}

func fitDisk(call *job.Call, disk *computepb.Disk) bool {
	switch call.Verb {
	case job.Resize:
		return decode(call.Body, &computepb.DisksResizeRequest{}).GetSizeGb() > disk.GetSizeGb()
	case job.SetLabels:
		return fitLabels(call, disk.GetLabels(), disk.GetLabelFingerprint())
	case job.AddResourcePolicies, job.RemoveResourcePolicies:
		return fitPolicies(call, disk.GetResourcePolicies())
	default:
		return true
	}
}
