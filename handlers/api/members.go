package api

import (
	"cmp"
	"net/http"
	"time"

	"drover/handlers"
	"drover/internal/fleet"
	"drover/internal/plan"
	"drover/provision/request"
)

// Members is what a stateful group's VMs hold.
type Members struct {
	Members []Member `json:"members"`
	// Snapshots are newest first. SnapshotsError says why they could not be listed.
	Snapshots      []Snapshot `json:"snapshots"`
	SnapshotsError string     `json:"snapshotsError,omitempty"`
	// Stale says why this is an old reading.
	Stale string `json:"stale,omitempty"`
}

// Member is one VM of a stateful group.
type Member struct {
	Name     string    `json:"name"`
	Zone     string    `json:"zone"`
	Serving  bool      `json:"serving"`
	Template string    `json:"template"`
	Holdings []Holding `json:"holdings"`
	// Pending names its settings that have yet to take effect.
	Pending []string `json:"pending"`
}

// Holding is a stateful disk or address.
type Holding struct {
	// Section is disks, internalIPs or externalIPs, and Key the device or the interface.
	Section           string `json:"section"`
	Key               string `json:"key"`
	Name              string `json:"name"`
	SizeGB            int64  `json:"sizeGb,omitempty"`
	DeletedWithMember bool   `json:"deletedWithMember"`
}

// Snapshot is a snapshot of a member's disk. JobID is empty unless Drover took it.
type Snapshot struct {
	Name         string    `json:"name"`
	Link         string    `json:"link"`
	Member       string    `json:"member"`
	Device       string    `json:"device"`
	Status       string    `json:"status"`
	CreatedAt    time.Time `json:"createdAt"`
	DiskSizeGB   int64     `json:"diskSizeGb"`
	StorageBytes int64     `json:"storageBytes"`
	JobID        string    `json:"jobId,omitempty"`
}

// Kept is a disk or an address that a job has left behind.
type Kept struct {
	Link   string `json:"link"`
	Group  string `json:"group"`
	Member string `json:"member"`
	Detail string `json:"detail"`
	// MonthlyUSD is its list price, where that is known.
	MonthlyUSD *float64  `json:"monthlyUsd,omitempty"`
	UsedBy     string    `json:"usedBy,omitempty"`
	JobID      string    `json:"jobId"`
	Since      time.Time `json:"since"`
	Error      string    `json:"error,omitempty"`
}

// DiscardRequest deletes kept disks and addresses, or Drover's own snapshots, by their links.
type DiscardRequest struct {
	Items []string `json:"items"`
	Consent
}

func (a *API) memberRoutes(r *Router) {
	group := handlers.Patterns[plan.Groups]
	r.Get("/kept", answer(a.listKept), "List the disks and addresses that jobs have left behind")
	r.Get(group+"/members", answer(a.getMembers), "Get a stateful group's members and snapshots")
	r.Post(group+"/discard/preview", a.previewing(readDiscard), "Show what discarding kept things or snapshots would do", takes[DiscardRequest])
	r.Post(group+"/discard", a.submitting(readDiscard), "Delete kept things, or snapshots that Drover took", takes[DiscardRequest])
}

func readDiscard(r *http.Request) (request.Request, request.Consent, error) {
	body, bodyErr := readJSON[DiscardRequest](r)
	items, err := handlers.ParseLinks(body.Items)
	return request.Discard{Group: handlers.LinkOf(r), Items: items}, body.given(), cmp.Or(bodyErr, err)
}

func (a *API) listKept(r *http.Request) ([]Kept, error) {
	all, err := a.service.Kept(r.Context(), handlers.Actor(r), plan.Link{})
	return each(all, keptOf), err
}

func keptOf(k fleet.Kept) Kept {
	kept := Kept{Link: k.Link.String(), Group: k.Group.String(), Member: k.Member, Detail: k.Detail, UsedBy: k.User.String(), JobID: k.JobID, Since: k.Since.UTC(),
		Error: errorText(k.Err)}
	if k.Monthly.Known {
		kept.MonthlyUSD = &k.Monthly.USD
	}
	return kept
}

func (a *API) getMembers(r *http.Request) (Members, error) {
	link := handlers.LinkOf(r)
	group, more := a.fleet.GroupStatus(r.Context(), link), a.fleet.MembersStatus(r.Context(), link)
	fault := cmp.Or(group.Err, more.Err)
	if group.Group == nil || !group.Group.Detailed() || more.ReadAt.IsZero() {
		return Members{}, unread(link.Project, fault)
	}
	return Members{
		Members:   each(group.Group.VMs, func(vm fleet.VM) Member { return memberOf(vm, more.Value) }),
		Snapshots: each(more.Value.Snapshots, snapshotOf), SnapshotsError: errorText(more.Value.SnapshotsErr),
		Stale: errorText(fault),
	}, nil
}

func memberOf(vm fleet.VM, more *fleet.Members) Member {
	return Member{Name: vm.Link.Name, Zone: vm.Link.Location, Serving: vm.Serving(), Template: vm.Intended().Template.Name,
		Pending: each(more.Configs.Pending(vm), plan.StateEntry.String),
		Holdings: each(vm.Holdings(), func(held fleet.Holding) Holding {
			return Holding{Section: string(held.Section), Key: held.Key, Name: held.Name(), SizeGB: more.Disks[held.Link].GetSizeGb(), DeletedWithMember: held.Perishes}
		})}
}

func snapshotOf(s fleet.Snapshot) Snapshot {
	return Snapshot{Name: s.GetName(), Link: s.Link.String(), Member: s.Member, Device: s.Device, Status: s.GetStatus(), CreatedAt: s.Created.UTC(),
		DiskSizeGB: s.GetDiskSizeGb(), StorageBytes: s.GetStorageBytes(), JobID: s.JobID}
}
