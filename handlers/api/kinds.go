package api

import (
	"cmp"
	"context"
	"net/http"
	"strings"
	"time"

	"drover/handlers"
	"drover/internal/fleet"
	"drover/internal/gcp"
	"drover/internal/plan"
	"drover/views"
)

// Live is what a single VM, a node pool and a template have in common.
type Live struct {
	Project string `json:"project"`
	// Location is "global" for a global template.
	Location string `json:"location"`
	Cluster  string `json:"cluster,omitempty"`
	Name     string `json:"name"`
	Link     string `json:"link"`
	// PlanID is empty for what Drover does not manage.
	PlanID      string    `json:"planId,omitempty"`
	MachineType string    `json:"machineType"`
	ReadAt      time.Time `json:"readAt"`
	// Stale says why this is an old reading.
	Stale string `json:"stale,omitempty"`
}

// SingleVM is a VM outside any managed group. Its status is in Google's word.
type SingleVM struct {
	Live
	Status     string `json:"status"`
	InternalIP string `json:"internalIp,omitempty"`
	ExternalIP string `json:"externalIp,omitempty"`
	Disks      []Disk `json:"disks"`
}

// Disk is attached to a VM. A local SSD has no link.
type Disk struct {
	Device     string `json:"device"`
	Link       string `json:"link,omitempty"`
	SizeGB     int    `json:"sizeGb"`
	Boot       bool   `json:"boot"`
	AutoDelete bool   `json:"autoDelete"`
}

// Pool is a GKE node pool. Its status and its trouble are in GKE's words.
type Pool struct {
	Live
	Status  string   `json:"status"`
	Trouble string   `json:"trouble,omitempty"`
	Version string   `json:"version"`
	Groups  []string `json:"groups"`
}

// PoolDetail adds the VMs and the problems of a pool's groups.
type PoolDetail struct {
	Pool
	TargetSize int       `json:"targetSize"`
	Problems   []Problem `json:"problems"`
	VMs        []VM      `json:"vms"`
	// Upgrade is the latest that GKE remembers.
	Upgrade *Upgrade `json:"upgrade,omitempty"`
}

// Upgrade is GKE's work on a pool's nodes.
type Upgrade struct {
	Done      bool   `json:"done"`
	Error     string `json:"error,omitempty"`
	Nodes     int    `json:"nodes"`
	NodesDone int    `json:"nodesDone"`
}

// Template is an instance template.
type Template struct {
	Live
	// Current is set on the one that a plan of kind template stands for now.
	Current bool `json:"current"`
	// Groups are the links of those that use it.
	Groups    []string  `json:"groups"`
	CreatedAt time.Time `json:"createdAt"`
}

// liveOf describes a resource. The fault, if any, is why its reading is old.
func (a *API) liveOf(r *http.Request, resource fleet.Resource, machineType string, fault error) (Live, error) {
	link, _ := resource.Identify()
	live := Live{Project: link.Project, Location: views.PlaceOf(link), Cluster: link.Cluster, Name: link.Name, Link: link.String(),
		MachineType: machineType, ReadAt: resource.ReadAtOf(link).UTC(), Stale: errorText(fault)}
	owner, err := a.service.Owner(r.Context(), handlers.Actor(r), resource)
	if owner != nil {
		live.PlanID = owner.ID
	}
	return live, err
}

// checkWhole fails rather than leave out a project or a zone that has not been read, which would look like an empty one.
func checkWhole[T any](list handlers.Listed[T]) error {
	if list.ReadAt.IsZero() {
		return unread(list.Project, list.Err)
	}
	if missed := list.Value.Unreachable; len(missed) > 0 {
		return unread(list.Project, &gcp.Error{Class: gcp.Unreachable, Message: "Google cannot read " + strings.Join(missed, ", ") + " for now"})
	}
	return nil
}

// listed answers with one of the fleet's lists, for every project that the actor may see.
func listed[T, J any](a *API, r *http.Request, read func(context.Context, string) fleet.Status[gcp.Aggregated[T]], convert func(*http.Request, T, error) (J, error)) ([]J, error) {
	all := []J{}
	for _, list := range handlers.Lists(r, a.service, read) {
		if err := checkWhole(list); err != nil {
			return nil, err
		}
		for _, item := range list.Value.Items {
			converted, err := convert(r, item, list.Err)
			if err != nil {
				return nil, err
			}
			all = append(all, converted)
		}
	}
	return all, nil
}

// one answers with what the address names.
func one[T, J any](read func(context.Context, plan.Link) fleet.Status[T], convert func(*http.Request, T, error) (J, error)) endpoint {
	return answer(func(r *http.Request) (none J, err error) {
		link := handlers.LinkOf(r)
		status := read(r.Context(), link)
		if status.ReadAt.IsZero() {
			return none, unread(link.Project, status.Err)
		}
		return convert(r, status.Value, status.Err)
	})
}

func (a *API) listSingles(r *http.Request) ([]SingleVM, error) {
	return listed(a, r, a.fleet.Singles, a.singleOf)
}

func (a *API) singleOf(r *http.Request, vm *fleet.Single, fault error) (SingleVM, error) {
	live, err := a.liveOf(r, vm, vm.Shape().MachineType, fault)
	single := SingleVM{Live: live, Status: vm.GetStatus(), InternalIP: vm.Machine().InternalIP, ExternalIP: vm.Machine().ExternalIP, Disks: []Disk{}}
	for _, disk := range vm.GetDisks() {
		single.Disks = append(single.Disks, Disk{Device: disk.GetDeviceName(), Link: plan.LinkOf(disk.GetSource()).String(),
			SizeGB: int(disk.GetDiskSizeGb()), Boot: disk.GetBoot(), AutoDelete: disk.GetAutoDelete()})
	}
	return single, err
}

func (a *API) listPools(r *http.Request) ([]Pool, error) {
	groups := a.fleet.Overview(r.Context()).ByLink()
	return listed(a, r, a.fleet.Pools, func(r *http.Request, pool *fleet.Pool, fault error) (Pool, error) {
		return a.poolOf(r, pool.WithListedGroups(groups), fault)
	})
}

func (a *API) poolOf(r *http.Request, pool *fleet.Pool, fault error) (Pool, error) {
	live, err := a.liveOf(r, pool, pool.GetConfig().GetMachineType(), fault)
	return Pool{Live: live, Status: pool.GetStatus().String(), Trouble: fleet.PoolTrouble(pool.NodePool), Version: pool.GetVersion(),
		Groups: each(pool.GroupLinks(), plan.Link.String)}, err
}

// poolDetailOf fails if a group has never been read, since the pool would seem to have fewer nodes.
func (a *API) poolDetailOf(r *http.Request, pool *fleet.Pool, fault error) (detail PoolDetail, err error) {
	detail.Problems, detail.VMs = []Problem{}, []VM{}
	for _, status := range pool.Groups {
		if gcp.ClassOf(status.Err) == gcp.NotFound {
			continue
		}
		if status.Group == nil || !status.Group.Detailed() {
			return detail, unread(pool.Link.Project, status.Err)
		}
		fault = cmp.Or(fault, status.Err)
		detail.TargetSize += status.Group.Counts().Target
		detail.Problems, detail.VMs = append(detail.Problems, problemsOf(status.Group)...), append(detail.VMs, vmsOf(status.Group)...)
	}
	if upgrade := pool.Upgrade(); upgrade != nil {
		detail.Upgrade = &Upgrade{Done: upgrade.Done, Nodes: upgrade.Nodes, NodesDone: upgrade.NodesDone, Error: errorText(upgrade.Err)}
	}
	detail.Pool, err = a.poolOf(r, pool, fault)
	return detail, err
}

// templateConverter reads once what all of a request's templates are described by.
func (a *API) templateConverter(r *http.Request) (func(*http.Request, *fleet.Template, error) (Template, error), error) {
	use := a.fleet.TemplateUse(r.Context(), handlers.Visible(r, a.fleet.Overview(r.Context())))
	current, err := a.service.CurrentTemplates(r.Context(), handlers.Actor(r))
	return func(r *http.Request, t *fleet.Template, fault error) (Template, error) {
		if fault == nil && !use.Knows(t.Link.Project) {
			fault = &gcp.Error{Class: gcp.Unreachable, Message: "The project's groups cannot all be read, so more may use the template"}
		}
		live, err := a.liveOf(r, t, t.Shape().MachineType, fault)
		_, isCurrent := current[t.Link]
		return Template{Live: live, Current: isCurrent && live.PlanID != "", CreatedAt: t.CreatedAt().UTC(),
			Groups: each(use.Users[t.Link], func(g *fleet.Group) string { return g.Link.String() })}, err
	}, err
}

func (a *API) listTemplates(r *http.Request) ([]Template, error) {
	convert, err := a.templateConverter(r)
	if err != nil {
		return nil, err
	}
	return listed(a, r, a.fleet.Templates, convert)
}

func (a *API) templateOf(r *http.Request, t *fleet.Template, fault error) (Template, error) {
	convert, err := a.templateConverter(r)
	if err != nil {
		return Template{}, err
	}
	return convert(r, t, fault)
}
