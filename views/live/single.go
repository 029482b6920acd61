package live

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/plan"
	"drover/views"
)

var singleWords = kindWords{
	noDrift:     "The VM, its disks and its IAM bindings are as the plan left them.",
	lede:        "Every VM that belongs to no managed group, whoever made it.",
	placeholder: "Name, zone, machine type or address",
	none:        "The VMs of groups and node pools are on those pages.",
	columns:     []string{"VM", "State", "Zone", "Machine", "Addresses", "Made"},
}

// Single is what a single VM's page shows.
type Single struct {
	*fleet.Single
	Management
	// Partial says why its disks or its IAM policy could not be read, or is nil.
	Partial *views.Problem
}

// SingleRow returns a VM's line in the list.
func SingleRow(vm *fleet.Single) Row {
	machine := vm.Machine()
	return Row{Link: vm.Link, words: vm.Shape().MachineType + " " + machine.InternalIP + " " + machine.ExternalIP, cells: singleCells(vm)}
}

func vmConsoleURL(vm plan.Link) string {
	return consoleURL("/compute/instancesDetail/zones/"+vm.Location+"/instances", vm)
}

func singleState(vm *fleet.Single) (views.Tone, string) {
	switch status := vm.GetStatus(); status {
	case "RUNNING":
		return views.OK, "Running"
	case "TERMINATED", "STOPPED":
		return views.Idle, "Stopped"
	case "SUSPENDED":
		return views.Paused, "Suspended"
	case "REPAIRING":
		return views.Warn, "Being repaired"
	case "PROVISIONING", "STAGING":
		return views.Busy, "Starting"
	default:
		return views.Busy, views.Word(status)
	}
}

func (v *Single) lede() string {
	return strings.Join(append([]string{"VM in " + v.Link.Location, v.Link.Project, v.Shape().MachineType}, shapeTraits(v.Shape())...), " · ")
}

func (v *Single) announcement() string {
	_, word := singleState(v.Single)
	return word + "."
}

func (v *Single) timeline() []moment {
	return newestMoments(append(v.jobMoments(),
		moment{time: gcp.Time(v.GetLastStartTimestamp()), tone: views.OK, text: "The VM last started."},
		moment{time: gcp.Time(v.GetLastStopTimestamp()), tone: views.Idle, text: "The VM last stopped."},
		moment{time: gcp.Time(v.GetCreationTimestamp()), tone: views.Idle, text: "The VM was created."}))
}

// diskRow is one of a VM's disks.
type diskRow struct{ name, role, kind, size, fate string }

func (v *Single) diskRows() (rows []diskRow) {
	for _, attached := range v.GetDisks() {
		link := plan.LinkOf(attached.GetSource())
		row := diskRow{name: cmp.Or(link.Name, attached.GetDeviceName()), role: "Data", kind: plan.ShortName(v.Volumes[link].GetType()),
			size: fmt.Sprintf("%d GB", attached.GetDiskSizeGb()), fate: "Kept"}
		if attached.GetAutoDelete() {
			row.fate = "Deleted with it"
		}
		switch {
		case attached.GetBoot():
			row.role = "Boot"
		case link.IsZero():
			row.role, row.kind = "Scratch", "local-ssd"
		case attached.GetMode() == "READ_ONLY":
			row.role = "Data, read-only"
		}
		rows = append(rows, row)
	}
	return rows
}

func (v *Single) image() string {
	for _, attached := range v.GetDisks() {
		if attached.GetBoot() {
			return plan.ShortName(v.Volumes[plan.LinkOf(attached.GetSource())].GetSourceImage())
		}
	}
	return ""
}

func (v *Single) protection() string {
	if v.GetDeletionProtection() {
		return "Against deletion"
	}
	return ""
}

func externalAddresses(nic *computepb.NetworkInterface) string {
	return joined(slices.Concat(nic.GetAccessConfigs(), nic.GetIpv6AccessConfigs()), func(access *computepb.AccessConfig) string {
		return cmp.Or(access.GetNatIP(), access.GetExternalIpv6(), "when it runs")
	})
}

func joined[T any](items []T, text func(T) string) string {
	texts := make([]string, len(items))
	for i, item := range items {
		texts[i] = text(item)
	}
	return strings.Join(texts, ", ")
}

func labelList(labels map[string]string) string {
	return joined(slices.Sorted(maps.Keys(labels)), func(key string) string { return strings.TrimSuffix(key+"="+labels[key], "=") })
}
