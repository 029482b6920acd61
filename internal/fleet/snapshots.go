package fleet

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/gcp"
	"drover/internal/job"
	"drover/internal/plan"
)

// The labels that mark a snapshot as Drover's own, and say what it is of.
const (
	GroupLabel    = "drover-group"
	locationLabel = "drover-location"
	groupIDLabel  = "drover-group-id"
	memberLabel   = "drover-member"
	deviceLabel   = "drover-device"
	jobLabel      = "drover-job"
)

var notInName = regexp.MustCompile(`[^a-z0-9]+`)

// NamePart spells a device name so that it fits in a label or the name of a resource.
func NamePart(device string) string { return notInName.ReplaceAllString(strings.ToLower(device), "-") }

// SnapshotLabels returns the labels of a snapshot that a job takes.
func SnapshotLabels(s job.Snapshot, jobID string) map[string]string {
	return map[string]string{
		GroupLabel: s.Group.Name, locationLabel: s.Group.Location, groupIDLabel: strconv.FormatUint(s.GroupID, 10),
		memberLabel: s.Member, deviceLabel: NamePart(s.Device), jobLabel: jobID,
	}
}

// Snapshot is a snapshot of a member's disk.
type Snapshot struct {
	*computepb.Snapshot
	Link    plan.Link
	Created time.Time
	// Member and Device are empty if it is of no disk that the group is known to have had. Device is spelt by NamePart.
	Member, Device string
	// JobID and GroupID are set if Drover took it of this group, or of an earlier one with the group's name.
	JobID   string
	GroupID uint64
}

// Own reports whether Drover took the snapshot.
func (s Snapshot) Own() bool { return s.JobID != "" }

// SnapshotDescription starts the description of a snapshot that Drover takes. The title of the job follows.
const SnapshotDescription = "Taken by Drover: "

// TakenFor returns the title of the job that took one of Drover's own.
func (s Snapshot) TakenFor() string {
	return cmp.Or(strings.TrimPrefix(s.GetDescription(), SnapshotDescription), "A job")
}

// Ready reports whether a disk can be made from the snapshot.
func (s Snapshot) Ready() bool { return s.GetStatus() == "READY" }

// SnapshotOf says whose a snapshot is. The group need have nothing but its link.
func (g *Group) SnapshotOf(snapshot *computepb.Snapshot) Snapshot {
	s := Snapshot{Snapshot: snapshot, Created: gcp.Time(snapshot.GetCreationTimestamp()),
		Link: plan.Link{Project: g.Link.Project, Collection: plan.Snapshots, Name: snapshot.GetName()}}
	if labels := snapshot.GetLabels(); labels[GroupLabel] == g.Link.Name && labels[locationLabel] == g.Link.Location {
		s.Member, s.Device, s.JobID = labels[memberLabel], labels[deviceLabel], labels[jobLabel]
		s.GroupID, _ = strconv.ParseUint(labels[groupIDLabel], 10, 64) // without one, it is of no group that exists
		return s
	}
	source := plan.LinkOf(snapshot.GetSourceDisk())
	for _, vm := range g.VMs {
		for _, held := range vm.DataDisks() {
			if held.Link == source {
				s.Member, s.Device = vm.Link.Name, NamePart(held.Key)
			}
		}
	}
	return s
}

// Snapshots is a list, newest first.
type Snapshots []Snapshot

// Where returns those that pass a test.
func (all Snapshots) Where(keep func(Snapshot) bool) Snapshots {
	return slices.DeleteFunc(slices.Clone(all), func(s Snapshot) bool { return !keep(s) })
}

// Of returns those of one disk of a member.
func (all Snapshots) Of(member, device string) Snapshots {
	device = NamePart(device)
	return all.Where(func(s Snapshot) bool { return s.Member == member && s.Device == device })
}

// Newest returns the newest that is ready.
func (all Snapshots) Newest() (Snapshot, bool) {
	i := slices.IndexFunc(all, Snapshot.Ready)
	if i < 0 {
		return Snapshot{}, false
	}
	return all[i], true
}

// disksPerFilter keeps the address of a list short.
const disksPerFilter = 30

// ReadSnapshots lists those that Drover has taken of a group, and all others of the disks that its members have now.
func (f *Fleet) ReadSnapshots(ctx context.Context, group *Group) (all Snapshots, err error) {
	var disks []string
	for _, disk := range group.dataDisks() {
		disks = append(disks, disk.Name)
	}
	filters := []string{fmt.Sprintf("labels.%s = %q", GroupLabel, group.Link.Name)}
	for names := range slices.Chunk(disks, disksPerFilter) {
		filters = append(filters, fmt.Sprintf(`sourceDisk eq ".*/disks/(%s)"`, strings.Join(names, "|")))
	}
	seen := map[string]bool{}
	for _, filter := range filters {
		found, err := f.cloud.Snapshots(ctx, group.Link.Project, filter)
		if err != nil {
			return nil, err
		}
		for _, snapshot := range found {
			if s := group.SnapshotOf(snapshot); s.Member != "" && !seen[s.GetName()] {
				all, seen[s.GetName()] = append(all, s), true
			}
		}
	}
	slices.SortFunc(all, func(a, b Snapshot) int {
		return cmp.Or(b.Created.Compare(a.Created), cmp.Compare(a.GetName(), b.GetName()))
	})
	return all, nil
}
