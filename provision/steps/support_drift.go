package steps

import (
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/plan"
)

// IntendSupport gives the plan's disks and policies in the ledger the bodies that the plan asks for.
func (b *Builder) IntendSupport() {
	for _, disk := range b.Disks {
		b.Intend(disk.Link, disk.Body)
	}
	for _, policy := range b.Plan.ResourcePolicies {
		b.Intend(b.PolicyLink(policy), policy)
	}
}

// SupportDrift compares the settings of the plan's own disks and schedules, as far as they have been read.
func (b *Builder) SupportDrift() (drift Drift) {
	for _, disk := range b.Disks {
		if live, own := OwnLive[*computepb.Disk](b.Input, disk.Link); own {
			b.compareDisk(&drift, disk, live)
		}
	}
	for i, policy := range b.Plan.ResourcePolicies {
		if live, own := OwnLive[*computepb.ResourcePolicy](b.Input, b.PolicyLink(policy)); own {
			b.compareSchedule(&drift, i, live)
		}
	}
	return drift
}

// OwnLive returns what has been read under a link, and whether that is the resource in the ledger.
func OwnLive[M interface{ GetId() uint64 }](in Input, link plan.Link) (M, bool) {
	live, read := in.Live[link].(M)
	line := in.Ledger.Find(link)
	return live, read && line != nil && line.GoogleID == live.GetId()
}

func (b *Builder) compareDisk(drift *Drift, own Disk, live *computepb.Disk) {
	disk := Comparison[*computepb.Disk]{Drift: drift, Link: own.Link, Mine: Applied(b.Ledger.Find(own.Link), &computepb.Disk{}), Theirs: StatedForm(live),
		Root: "disks[0]", Section: func(p *plan.Plan) *computepb.Disk { return p.Disks[0] }}
	field, size := own.Field+".", "sizeGb"
	if own.Slot >= 0 {
		field, size = own.Field+".initializeParams.", "diskSizeGb"
	}
	if disk.Mine.SizeGb != nil && DiffersIn(disk.Mine, disk.Theirs, "sizeGb") {
		disk.Add("sizeGb", field+size)
	}
	for _, name := range append([]string{"resourcePolicies"}, DiskSpeed...) {
		if DiffersIn(disk.Mine, disk.Theirs, name) && (name == "resourcePolicies" || plan.States(disk.Mine, name)) {
			disk.Add(name, field+name)
		}
	}
	disk.AddLabels("labels", field+"labels", disk.Mine.GetLabels(), live.GetLabels())
}

// scheduleParts are the paths within a resource policy that are kept or restored as a whole.
var scheduleParts = []string{
	"description", "snapshotSchedulePolicy.schedule", "snapshotSchedulePolicy.retentionPolicy", "snapshotSchedulePolicy.snapshotProperties",
	"instanceSchedulePolicy",
}

func (b *Builder) compareSchedule(drift *Drift, place int, live *computepb.ResourcePolicy) {
	link := b.PolicyLink(b.Plan.ResourcePolicies[place])
	schedule := Comparison[*computepb.ResourcePolicy]{Drift: drift, Link: link, Mine: Applied(b.Ledger.Find(link), &computepb.ResourcePolicy{}), Theirs: StatedForm(live),
		Root: "resourcePolicies[0]", Section: func(p *plan.Plan) *computepb.ResourcePolicy { return p.ResourcePolicies[0] }}
	changes := MeaningfulChanges(PlainForm(schedule.Mine), PlainForm(schedule.Theirs))
	for _, part := range scheduleParts {
		if slices.ContainsFunc(changes, func(change plan.Change) bool { return strings.HasPrefix(change.Field, schedule.Root+"."+part) }) {
			schedule.Add(part, plan.Item("resourcePolicies", place)+"."+part)
		}
	}
}
