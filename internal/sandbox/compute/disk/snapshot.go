package disk

import (
	"net/http"
	"slices"
	"strconv"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/compute"
	"drover/internal/sandbox/fault"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/rest"
	"drover/internal/sandbox/values"
)

const ready = "READY"

// A snapshot's status follows from its times, so it needs no events.
type snapshot struct {
	Spec      *pb.Snapshot
	Contents  contents
	Uploading time.Time `json:",omitzero"`
	Ended     time.Time `json:",omitzero"`
	Fails     bool      `json:",omitempty"`
	// Restored holds, for each zone, when the latest disks were made from it.
	Restored map[string]recent `json:",omitempty"`
}

// perHour is Google's limit on the snapshots of one disk, and on the disks made from one snapshot in one zone.
const perHour = 6

// recent holds the times at which something limited was done.
type recent []time.Time

// add fails if the last hour has had its share.
func (r recent) add(now time.Time, resource string) (recent, error) {
	r = slices.DeleteFunc(slices.Clone(r), func(at time.Time) bool { return now.Sub(at) >= time.Hour })
	if len(r) >= perHour {
		return r, apierror.New(http.StatusForbidden, "rateLimitExceeded", "RESOURCE_OPERATION_RATE_EXCEEDED",
			"Operation rate exceeded for resource '%s'. Too frequent operations from the source resource.", link.Qualified(resource))
	}
	return append(r, now), nil
}

func (c *Controller) statusOf(s *snapshot) string {
	switch {
	case c.Now.Before(s.Uploading):
		return "CREATING"
	case c.Now.Before(s.Ended):
		return "UPLOADING"
	case s.Fails:
		return "FAILED"
	}
	return ready
}

func (c *Controller) showSnapshot(s *snapshot) *pb.Snapshot {
	out := proto.CloneOf(s.Spec)
	out.Status = new(c.statusOf(s))
	if out.GetStatus() == ready {
		const bytesPerGB = 1 << 28 // a disk is a quarter full
		out.StorageBytes, out.StorageBytesStatus = new(out.GetDiskSizeGb()*bytesPerGB), new("UP_TO_DATE")
	}
	return out
}

// insertSnapshot ends its operation before the snapshot is ready. The limit fails the operation, not the call.
func (c *Controller) insertSnapshot(r *rest.Call, s *pb.Snapshot) (compute.Change, error) {
	source, err := c.Resolve("resource.sourceDisk", s.GetSourceDisk(), "disks")
	if err != nil {
		return nil, err
	}
	d := c.ByPath[source]
	return func() (err error) {
		if d.Snapshotted, err = d.Snapshotted.add(c.Now, source); err != nil {
			return err
		}
		s.Kind, s.Id, s.SelfLink, s.CreationTimestamp = new("compute#snapshot"), new(r.NewID), link.To(r.Path()), values.Timestamp(c.Now)
		s.SourceDisk, s.SourceDiskId, s.DiskSizeGb = link.To(source), new(strconv.FormatUint(d.ID, 10)), new(d.SizeGB)
		s.SnapshotEncryptionKey = c.show(d).DiskEncryptionKey // a snapshot has its disk's key
		c.snapshots[r.Path()] = &snapshot{Spec: s, Contents: d.contents, Fails: c.Faults.Has(fault.FailingSnapshots()),
			Uploading: c.Now.Add(c.BootDelay / 4), Ended: c.Now.Add(c.BootDelay / 2)}
		return nil
	}, rest.CheckLabels("resource", s.Labels)
}

// countRestore holds the limit on the disks that are made from a snapshot, which may be "".
func (c *Controller) countRestore(source, scope string) (err error) {
	s := c.snapshots[link.Path(source)]
	if s == nil {
		return nil
	}
	if s.Restored == nil {
		s.Restored = map[string]recent{}
	}
	s.Restored[scope], err = s.Restored[scope].add(c.Now, link.Path(source))
	return err
}
