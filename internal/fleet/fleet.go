// Package fleet keeps the live picture of managed instance groups that pages, the API and jobs share.
//
// One watcher for each project lists its groups, and reads VMs only for groups that are changing or being looked at. What
// it costs Google does not depend on the number of viewers. Pictures never change once made, and carry their age; when
// Google cannot be read the last one stays. Notifications carry no data and never block, so a slow reader holds up nobody.
package fleet

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"drover/internal/gcp"
	"drover/internal/plan"
)

// Config is what a Fleet needs.
type Config struct {
	Cloud    *gcp.Client
	Projects []string
	Log      *slog.Logger
}

// Fleet is the live picture of every group in the configured projects.
type Fleet struct {
	cloud *gcp.Client
	log   *slog.Logger

	// mu guards every project and entry. It is never held across a call or a wait.
	mu       sync.Mutex
	projects map[string]*project
}

// New makes a fleet without calling Google.
func New(config Config) *Fleet {
	f := &Fleet{cloud: config.Cloud, log: cmp.Or(config.Log, slog.New(slog.DiscardHandler)), projects: map[string]*project{}}
	for _, id := range config.Projects {
		f.project(id)
	}
	return f
}

// Run watches the projects until ctx ends.
func (f *Fleet) Run(ctx context.Context) error {
	<-ctx.Done()
	return nil
}

type project struct {
	id     string
	groups map[plan.Link]*entry
}

// entry is all that is kept about one group.
type entry struct {
	link    plan.Link
	picture *Group
	// flight is the newest reading under way.
	flight *flight
	// changes counts the calls of Changed, and seen is what it stood at when the picture's reading began.
	changes, seen int
	errorsAt      time.Time
}

func (f *Fleet) project(id string) *project {
	if f.projects[id] == nil {
		f.projects[id] = &project{id: id, groups: map[plan.Link]*entry{}}
	}
	return f.projects[id]
}

func (f *Fleet) entry(link plan.Link) *entry {
	p := f.project(link.Project)
	if p.groups[link] == nil {
		p.groups[link] = &entry{link: link}
	}
	return p.groups[link]
}

// Changed says that a job has just changed a group. No later Read is answered with a picture from before.
func (f *Fleet) Changed(group plan.Link) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.entry(group).changes++
}
