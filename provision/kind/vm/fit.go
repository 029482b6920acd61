package vm

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"
	jsonpatch "github.com/evanphx/json-patch/v5"

	"drover/internal/collect"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/steps"
)

func fitVM(call *job.Call, vm *computepb.Instance, verbatim json.RawMessage) bool {
	attached := attachmentOf(vm, call.Disk)
	switch call.Verb {
	case job.StartVM:
		return vm.GetStatus() != "RUNNING"
	case job.StopVM:
		return !Stopped(vm)
	case job.SetDeletionProtection:
		return vm.GetDeletionProtection() != call.DeletionProtection
	case job.AttachDisk:
		return attached == nil
	case job.DetachDisk, job.SetDiskAutoDelete:
		call.DeviceName = attached.GetDeviceName()
		return attached != nil && (call.Verb == job.DetachDisk || attached.GetAutoDelete() != call.AutoDelete)
	case job.AddResourcePolicies, job.RemoveResourcePolicies:
		return steps.FitPolicies(call, vm.GetResourcePolicies())
	case job.SetLabels:
		return steps.FitLabels(call, vm.GetLabels(), vm.GetLabelFingerprint())
	case job.SetMetadata:
		return fitMetadata(call, vm.GetMetadata())
	case job.SetTags:
		was, is := steps.Sides[computepb.Tags](call)
		tags := steps.MergeSet(vm.GetTags().GetItems(), was.Items, is.Items)
		call.Body = plan.Canonical(&computepb.Tags{Items: tags, Fingerprint: new(vm.GetTags().GetFingerprint())})
		return !slices.Equal(tags, vm.GetTags().GetItems())
	case job.SetScheduling:
		was, is := steps.Sides[computepb.Scheduling](call)
		call.Body = plan.Canonical(steps.Patched(cmp.Or(vm.GetScheduling(), &computepb.Scheduling{}), steps.Records(was, is)))
		return true
	case job.Update: // which replaces the whole VM
		was, is := steps.Sides[computepb.Instance](call)
		call.Body, _ = jsonpatch.MergePatch(verbatim, steps.Records(was, is)) // both are objects
		return true
	case job.AddAccessConfig, job.DeleteAccessConfig, job.UpdateNetworkInterface:
		return fitInterface(call, vm)
	default:
		return true
	}
}

func metadataMap(metadata *computepb.Metadata) map[string]string {
	items := map[string]string{}
	for _, item := range metadata.GetItems() {
		items[item.GetKey()] = item.GetValue()
	}
	return items
}

func fitMetadata(call *job.Call, live *computepb.Metadata) bool {
	was, is := steps.Sides[computepb.Metadata](call)
	items := steps.MergeMap(metadataMap(live), metadataMap(was), metadataMap(is))
	merged := &computepb.Metadata{Fingerprint: new(live.GetFingerprint())}
	for _, key := range slices.Sorted(maps.Keys(items)) {
		merged.Items = append(merged.Items, &computepb.Items{Key: &key, Value: new(items[key])})
	}
	call.Body = plan.Canonical(merged)
	return !maps.Equal(items, metadataMap(live))
}

func fitInterface(call *job.Call, vm *computepb.Instance) bool {
	nic, found := collect.Find(vm.GetNetworkInterfaces(), func(nic *computepb.NetworkInterface) bool { return nic.GetName() == call.Interface })
	if !found {
		return true // for Google to refuse
	}
	switch call.Verb {
	case job.AddAccessConfig:
		wanted := steps.Decode(call.Body, &computepb.AccessConfig{}).GetNatIP()
		return !slices.ContainsFunc(nic.GetAccessConfigs(), func(has *computepb.AccessConfig) bool { return wanted == "" || has.GetNatIP() == wanted })
	case job.DeleteAccessConfig:
		for _, access := range nic.GetAccessConfigs() {
			call.AccessConfig = access.GetName()
		}
		return len(nic.GetAccessConfigs()) > 0
	default:
		fitInterfacePatch(call, nic)
		return true
	}
}

func fitInterfacePatch(call *job.Call, nic *computepb.NetworkInterface) {
	was, is := steps.Sides[computepb.NetworkInterface](call)
	patch := steps.MergePatch(plan.Canonical(was), plan.Canonical(is))
	if _, moves := patch["subnetwork"]; moves && is.Network != nil {
		patch["network"] = steps.Marshal(is.GetNetwork())
	}
	if _, changed := patch["aliasIpRanges"]; changed {
		patch["aliasIpRanges"] = steps.Marshal(mergeAliases(nic.GetAliasIpRanges(), was.AliasIpRanges, is.AliasIpRanges))
	}
	patch["fingerprint"] = steps.Marshal(nic.GetFingerprint())
	call.Body = patch.JSON()
}
