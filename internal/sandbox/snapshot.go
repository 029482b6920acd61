package sandbox

import (
	"strconv"

	pb "cloud.google.com/go/compute/apiv1/computepb"
)

type snapshot struct {
	Spec     *pb.Snapshot
	Contents contents
}

func (c *Cloud) insertSnapshot(r *call) (change, error) {
	s := &pb.Snapshot{}
	if err := c.decodeNew(r, s); err != nil {
		return nil, err
	}
	source, err := c.refer("resource.sourceDisk", s.GetSourceDisk(), "disks")
	if err != nil {
		return nil, err
	}
	return certain(func() {
		d := c.Disks[source]
		s.Kind, s.Id, s.SelfLink, s.CreationTimestamp = new("compute#snapshot"), new(r.NewID), link(r.path()), stamp(c.Now)
		s.SourceDisk, s.SourceDiskId = link(source), new(strconv.FormatUint(d.ID, 10))
		s.Status, s.DiskSizeGb = new("READY"), new(d.SizeGB)
		c.Snapshots[r.path()] = &snapshot{s, d.contents}
	}), nil
}

func (c *Cloud) deleteSnapshot(r *call, _ *snapshot) (change, error) {
	return certain(func() { delete(c.Snapshots, r.path()) }), nil
}
