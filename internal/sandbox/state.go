package sandbox

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"github.com/natefinch/atomic"
)

const stateFormat = 1

// state is all that a restart keeps. The simulation is deterministic, so what
// happens by itself after a save need not be saved: it is replayed.
// Resources are keyed by their path within the project.
type state struct {
	Format int
	Now    time.Time
	Serial uint64 // source of ids and names

	Templates    map[string]*pb.InstanceTemplate
	HealthChecks map[string]*pb.HealthCheck
	Autoscalers  map[string]*pb.Autoscaler
	Backends     map[string]*pb.BackendService
	TargetPools  map[string]*pb.TargetPool
	LegacyChecks map[string]*legacyCheck
	Policies     map[string]*pb.ResourcePolicy
	Addresses    map[string]*pb.Address
	Groups       map[string]*group
	Unmanaged    map[string]*instanceGroup
	VMs          map[string]*vm
	Shapes       map[string]*shape
	Disks        map[string]*disk
	Snapshots    map[string]*snapshot
	Accounts     map[string]*account // by email
	Pools        map[string]*pool
	Images       []*image // oldest first

	// BackendSilence says until when a backend service reports nothing of an instance group.
	BackendSilence map[string]map[string]time.Time

	Operations map[string]*operation
	Queue      []string          // operations yet to take effect, in order
	Stuck      []string          // operations that wait for [StuckOperations] to be lifted, in order
	Finished   []string          // operations that are DONE, oldest first
	Requests   map[string]string // requestId to operation

	PoolOperations []*poolOperation // oldest first

	Usage  map[string]float64 // by quota key
	Limits map[string]float64 // by quota key, where not the default
	Leases map[string]int     // addresses handed out, by range

	Faults       []Fault
	NextFailures []plannedFailure
}

func newState(cat *catalog) state {
	return state{
		Format:         stateFormat,
		Templates:      map[string]*pb.InstanceTemplate{},
		HealthChecks:   map[string]*pb.HealthCheck{},
		Autoscalers:    map[string]*pb.Autoscaler{},
		Backends:       map[string]*pb.BackendService{},
		TargetPools:    map[string]*pb.TargetPool{},
		LegacyChecks:   map[string]*legacyCheck{},
		BackendSilence: map[string]map[string]time.Time{},
		Policies:       map[string]*pb.ResourcePolicy{},
		Addresses:      map[string]*pb.Address{},
		Groups:         map[string]*group{},
		Disks:          map[string]*disk{},
		Unmanaged:      map[string]*instanceGroup{},
		VMs:            map[string]*vm{},
		Shapes:         map[string]*shape{},
		Snapshots:      map[string]*snapshot{},
		Accounts:       map[string]*account{},
		Pools:          map[string]*pool{},
		Images:         cat.startingImages(),
		Operations:     map[string]*operation{},
		Requests:       map[string]string{},
		Usage:          map[string]float64{},
		Limits:         map[string]float64{},
		Leases:         map[string]int{},
		Faults:         []Fault{StockOut("us-central1-f", "a2")},
	}
}

func (c *Cloud) load() (found bool, err error) {
	if c.opts.StateFile == "" {
		return false, nil
	}
	data, err := os.ReadFile(c.opts.StateFile)
	if errors.Is(err, fs.ErrNotExist) || err == nil && len(data) == 0 {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("read the sandbox state: %w", err)
	}
	c.Format, c.Images, c.Faults = 0, nil, nil
	if err := json.Unmarshal(data, &c.state); err != nil {
		return false, fmt.Errorf("%s is not a sandbox state file: %w", c.opts.StateFile, err)
	}
	if c.Format != stateFormat {
		return false, fmt.Errorf("%s is not a sandbox state file of format %d", c.opts.StateFile, stateFormat)
	}
	c.migrate()
	for _, g := range c.Groups {
		c.schedule(g, c.Now)
	}
	return true, nil
}

// migrate supplies what a state saved by an earlier release lacks.
func (c *Cloud) migrate() {
	for _, g := range c.Groups {
		if g.Shares == nil {
			g.inferShares()
		}
	}
	for _, i := range c.catalog.startingImages() {
		if _, err := c.findImage(i.path()); err != nil && i.Behaviour.onlyPort() != 0 {
			c.Images = slices.Insert(c.Images, 0, i)
		}
	}
}

func (c *Cloud) save() error {
	if c.opts.StateFile == "" {
		return nil
	}
	data, err := json.Marshal(&c.state)
	if err == nil {
		err = atomic.WriteFile(c.opts.StateFile, bytes.NewReader(data))
	}
	if err != nil {
		return fmt.Errorf("save the sandbox state: %w", err)
	}
	return nil
}

// newID returns the next of a fixed sequence of ids that look random.
func (s *state) newID() uint64 {
	s.Serial++
	x := s.Serial * 0x9e3779b97f4a7c15
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	return (x ^ x>>27) >> 1
}

// newSuffix returns four characters for the end of a generated name.
func (s *state) newSuffix() string {
	const alphabet = "0123456789bcdfghjklmnpqrstvwxz"
	suffix, n := make([]byte, 4), s.newID()
	for i := range suffix {
		suffix[i], n = alphabet[n%uint64(len(alphabet))], n/uint64(len(alphabet))
	}
	return string(suffix)
}
