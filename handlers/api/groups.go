package api

import (
	"net/http"
	"slices"
	"time"

	"drover/db"
	"drover/handlers"
	"drover/internal/fleet"
	"drover/internal/health"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision"
	"drover/views"
)

// Group is a managed instance group, whoever made it.
type Group struct {
	Project  string `json:"project"`
	Location string `json:"location"`
	Name     string `json:"name"`
	// State is trouble, changing, outdated or stable.
	State string `json:"state"`
	// PlanID is empty for a group that Drover does not manage.
	PlanID string `json:"planId,omitempty"`
	// TargetSize counts a rollout's extra VMs too.
	TargetSize int `json:"targetSize"`
	Running    int `json:"running"`
	Serving    int `json:"serving"`
	// Health is "reported" if a source of health stands behind Serving, "none" if the group has no source, and else "unknown".
	Health string `json:"health"`
	// Doubts names the sources of health that say nothing, or cannot be read.
	Doubts      []string `json:"doubts"`
	MachineType string   `json:"machineType,omitempty"`
	// Labels are those that the group gives its VMs.
	Labels map[string]string `json:"labels"`
	Cost   GroupCost         `json:"cost"`
	// Templates has two entries during a rollout, the newer last.
	Templates []string  `json:"templates"`
	Actions   []Action  `json:"actions"`
	Problems  []Problem `json:"problems"`
	ReadAt    time.Time `json:"readAt"`
	// Stale says why this is an old reading.
	Stale string `json:"stale,omitempty"`
}

// GroupDetail adds a group's VMs.
type GroupDetail struct {
	Group
	UpToDate int  `json:"upToDate"`
	VMs      []VM `json:"vms"`
	// Sources names what judges the VMs' health. With none, a VM counts as serving once it runs.
	Sources []string `json:"sources"`
	// Reports has what each of them says.
	Reports []HealthReport `json:"reports"`
	// Overrides lists the settings that a rollout has yet to put back.
	Overrides []string `json:"overrides"`
	// ResizeRequests are the newest first. ResizeRequestsUnread says why they may be out of date.
	ResizeRequests       []ResizeRequest `json:"resizeRequests"`
	ResizeRequestsUnread string          `json:"resizeRequestsUnread,omitempty"`
}

// HealthReport counts the VMs that one source of health passes and fails.
type HealthReport struct {
	Source    string `json:"source"`
	Healthy   int    `json:"healthy"`
	Unhealthy int    `json:"unhealthy"`
}

// Action is something that a group is doing to some of its VMs.
type Action struct {
	Action string `json:"action"`
	VMs    int    `json:"vms"`
}

// Problem is one reason why a group is not as it should be.
type Problem struct {
	Kind string `json:"kind"`
	// Code and Message are Google's own.
	Code    string   `json:"code,omitempty"`
	Message string   `json:"message,omitempty"`
	Title   string   `json:"title"`
	Cause   string   `json:"cause"`
	Next    string   `json:"next"`
	Command string   `json:"command,omitempty"`
	VMs     []string `json:"vms"`
	// Remedies are the ways out of a stock-out, the likeliest first.
	Remedies []Remedy `json:"remedies,omitempty"`
}

// Remedy has the body to post to the group's remedy route, and the command that does the same.
type Remedy struct {
	Label   string      `json:"label"`
	Detail  string      `json:"detail"`
	Request plan.Remedy `json:"request"`
	Command string      `json:"command"`
}

// VM is a member of a group. Status, action and health are in Google's words.
type VM struct {
	Name   string `json:"name"`
	Zone   string `json:"zone"`
	Status string `json:"status,omitempty"`
	Action string `json:"action"`
	// Health is the word of the autohealing check alone, while Serving goes by every source.
	Health  string `json:"health,omitempty"`
	Serving bool   `json:"serving"`
	// Why says which source of health has failed the VM or has not judged it, or what else keeps it from serving.
	Why      string `json:"why,omitempty"`
	Template string `json:"template,omitempty"`
	// MachineType is the VM's own, which in a group with fallback types may not be the template's.
	MachineType string `json:"machineType,omitempty"`
	InternalIP  string `json:"internalIp,omitempty"`
	ExternalIP  string `json:"externalIp,omitempty"`
}

// listGroups fails rather than leave out a project that has never been read, which would look like one with no groups.
func (a *API) listGroups(r *http.Request) ([]Group, error) {
	overview, faults := handlers.Visible(r, a.fleet.Overview(r.Context())), map[string]error{}
	for _, project := range overview.Projects {
		if project.ReadAt.IsZero() {
			return nil, unread(project.Project, project.Err)
		}
		faults[project.Project] = project.Fault()
	}
	known, err := a.knownGroups(r)
	return each(overview.Groups, func(g *fleet.Group) Group { return known.groupOf(g, faults[g.Link.Project]) }), err
}

// knownGroups is what Drover's own database says of groups.
type knownGroups struct {
	owners provision.Owners
	// rolling holds the versions of each rollout that has begun and not ended. The group itself names only one at a time.
	rolling map[plan.Link][]job.Version
}

func (a *API) knownGroups(r *http.Request) (known knownGroups, err error) {
	const mostOpenJobs = 1000
	if known.owners, err = a.service.Owners(r.Context(), handlers.Actor(r), plan.Groups); err != nil {
		return known, err
	}
	open, err := a.service.Jobs(r.Context(), handlers.Actor(r), db.JobFilter{NotEnded: true, Limit: mostOpenJobs})
	known.rolling = map[plan.Link][]job.Version{}
	for _, j := range open {
		if rollout := j.Rollout(); rollout != nil && rollout.Phase != "" && rollout.Phase != job.Over {
			known.rolling[rollout.Group] = j.Versions()
		}
	}
	return known, err
}

func unread(project string, cause error) error {
	if cause == nil {
		return handlers.NewFailure(http.StatusBadGateway, "google-unreachable", "Google Cloud has not answered", "Google has not yet answered about "+project+".")
	}
	return handlers.Explain(cause, project)
}

func (a *API) getGroup(r *http.Request) (GroupDetail, error) {
	link := handlers.LinkOf(r)
	status := a.fleet.GroupStatus(r.Context(), link)
	if status.Group == nil || !status.Group.Detailed() {
		return GroupDetail{}, unread(link.Project, status.Err)
	}
	known, err := a.knownGroups(r)
	if err != nil {
		return GroupDetail{}, err
	}
	managed, err := a.service.Managed(r.Context(), handlers.Actor(r), status.Group)
	return GroupDetail{
		Group: known.groupOf(status.Group, status.Err), Sources: texts(health.Names(status.Group.Sources())), Overrides: texts(managed.Overrides),
		Reports: each(status.Group.Sources(), reportOf), UpToDate: status.Group.Counts().UpToDate, VMs: vmsOf(status.Group),
		ResizeRequests: each(status.Group.ResizeRequests, resizeRequestOf), ResizeRequestsUnread: errorText(status.Group.ResizeRequestsErr),
	}, err
}

func (k knownGroups) groupOf(g *fleet.Group, fault error) Group {
	versions := k.rolling[g.Link]
	if versions == nil {
		versions = g.Versions()
	}
	counts := g.Counts()
	return Group{
		Project: g.Link.Project, Location: g.Link.Location, Name: g.Link.Name, State: string(g.State), PlanID: k.owners.PlanID(g),
		TargetSize: int(g.Manager.GetTargetSize()), MachineType: g.Shape.MachineType, ReadAt: g.ReadAt.UTC(),
		Running: counts.Running, Serving: counts.Serving, Health: string(g.Evidence()), Doubts: texts(g.Doubts()),
		Templates: slices.Compact(each(versions, func(v job.Version) string { return v.Template.String() })),
		Actions:   each(g.Actions(), func(a fleet.Action) Action { return Action{Action: a.Word, VMs: a.VMs} }),
		Problems:  problemsOf(g), Labels: g.LabelMap(), Cost: groupCostOf(g), Stale: errorText(fault),
	}
}

func reportOf(source health.Source) HealthReport {
	healthy, unhealthy := health.Tally([]health.Source{source})
	return HealthReport{Source: source.Name, Healthy: healthy, Unhealthy: unhealthy}
}

func problemsOf(g *fleet.Group) []Problem {
	return each(g.Trouble, func(p fleet.Problem) Problem {
		return Problem{
			Kind: string(p.Kind), Code: p.Code, Message: p.Message, Title: p.Title, Cause: p.Cause, Next: p.Next, Command: p.Command,
			VMs: each(p.VMs, func(vm plan.Link) string { return vm.Name }),
			Remedies: each(p.Remedies, func(r fleet.Remedy) Remedy {
				return Remedy{Label: r.Label, Detail: r.Detail, Request: r.Remedy, Command: views.RemedyCommand(g.Link, r.Remedy)}
			}),
		}
	})
}

func vmsOf(g *fleet.Group) []VM {
	return each(g.VMs, func(vm fleet.VM) VM {
		return VM{
			Name: vm.Link.Name, Zone: vm.Link.Location, Status: vm.GetInstanceStatus(), Action: vm.GetCurrentAction(),
			Health: vm.Health(), Serving: vm.Serving(), Why: vm.Report.Why, Template: vm.Intended().Template.String(),
			MachineType: g.MachineTypeOf(vm), InternalIP: vm.Machine.InternalIP, ExternalIP: vm.Machine.ExternalIP,
		}
	})
}
