package group

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/collect"
	"drover/internal/fleet"
	"drover/internal/job"
	"drover/internal/plan"
	"drover/provision/steps"
)

// memberships are the backends that a plan has stated and put in place, as stated, by the link of their service. The
// ledger keeps them in the group's body, under "backends".
type memberships map[string]json.RawMessage

type groupNotes struct {
	Backends memberships  `json:"backends,omitempty"`
	Members  namedMembers `json:"perInstanceConfigs,omitempty"`
}

func membershipsOf(line *job.Resource) memberships { return steps.NotesOf[groupNotes](line).Backends }

func (m memberships) services() []plan.Link { return steps.LinksOf(slices.Sorted(maps.Keys(m))) }

// settings returns what was stated for a service, or nil if the plan has not joined it.
func (m memberships) settings(service plan.Link) *computepb.Backend {
	if held, joined := m[service.String()]; joined {
		return steps.Decode(held, &computepb.Backend{})
	}
	return nil
}

// recordsFor returns the patch that gives the ledger a membership with these settings, or with nil takes it out.
func (m memberships) recordsFor(service plan.Link, settings *computepb.Backend) json.RawMessage {
	patch := json.RawMessage("null")
	if settings != nil {
		patch = steps.Records(cmp.Or(m.settings(service), &computepb.Backend{}), settings)
	}
	return steps.Marshal(groupNotes{Backends: memberships{service.String(): patch}})
}

// entryFor returns a backend as a service has it for a group. Google wants the instance group's full address.
func entryFor(group plan.Link, settings *computepb.Backend) *computepb.Backend {
	entry := cmp.Or(proto.CloneOf(settings), &computepb.Backend{})
	entry.Group = new("https://www.googleapis.com/compute/v1/" + group.In(plan.InstanceGroups).String())
	return entry
}

// entryIn returns a group's backend in a service, or nil.
func entryIn(service *computepb.BackendService, group plan.Link) *computepb.Backend {
	entry, _ := collect.Find(service.GetBackends(), func(entry *computepb.Backend) bool {
		return plan.LinkOf(entry.GetGroup()) == group.In(plan.InstanceGroups)
	})
	return entry
}

func linkOfService(service *computepb.BackendService) plan.Link {
	return plan.LinkOf(service.GetSelfLink())
}

func (b *builder) service(link plan.Link) *computepb.BackendService {
	service, _ := collect.Find(b.Services, func(service *computepb.BackendService) bool { return linkOfService(service) == link })
	return service
}

// servicesNamed lists the services that a backend of the plan may mean. One that the plan has joined rules out the others.
func (b *builder) servicesNamed(backend plan.Backend) []plan.Link {
	fits := func(link plan.Link) bool {
		return backend.Names(link) && (!link.Regional() || link.Location == b.Plan.Region())
	}
	if link, joined := collect.Find(membershipsOf(b.Ledger.Find(b.Subject)).services(), fits); joined {
		return []plan.Link{link}
	}
	return slices.DeleteFunc(collect.Map(b.Services, linkOfService), func(link plan.Link) bool { return !fits(link) })
}

// statedBackend is a backend of the plan, with the service that it names.
type statedBackend struct {
	field    string
	link     plan.Link
	settings *computepb.Backend
	// ambiguous is set if a global and a regional service have the name.
	ambiguous bool
}

// statedBackends takes a service that cannot be found for a global one.
func (b *builder) statedBackends() (all []statedBackend) {
	for i, backend := range b.Plan.Backends {
		guess := plan.Link{Project: b.Plan.Project, Location: plan.LinkOf(backend.Service).Location, Collection: plan.BackendServices, Name: plan.ShortName(backend.Service)}
		named := b.servicesNamed(backend)
		all = append(all, statedBackend{plan.Item("backends", i), append(named, guess)[0], backend.Settings, len(named) > 1})
	}
	return all
}

func (b *builder) states(service plan.Link) bool {
	return slices.ContainsFunc(b.statedBackends(), func(one statedBackend) bool { return one.link == service })
}

// statedNotes returns the ledger's notes for a group that has joined all that the plan states.
func (b *builder) statedNotes() json.RawMessage {
	notes := groupNotes{Backends: memberships{}, Members: statedMembers(b.Plan.PerInstanceConfigs)}
	for _, one := range b.statedBackends() {
		notes.Backends[one.link.String()] = plan.Canonical(one.settings)
	}
	return steps.Marshal(notes)
}

// canJoin refuses a backend that names no service or two, or that does not suit its service.
func (b *builder) canJoin(one statedBackend) bool {
	service := b.service(one.link)
	switch {
	case one.ambiguous:
		b.Refuse("apply.backend-ambiguous", one.field+".service", "There is a global and a regional backend service named %s. Give the link of one.", one.link.Name)
	case service == nil:
		b.Refuse("apply.backend-missing", one.field+".service", "%s has no backend service %s that is global or in %s. Drover makes no load balancers.",
			b.Plan.Project, one.link.Name, b.Plan.Region())
	case plan.Passthrough(service) && cmp.Or(one.settings.GetBalancingMode(), "CONNECTION") != "CONNECTION":
		b.Refuse("apply.backend-mode", one.field+".balancingMode", "The %s passes connections through, so its only mode is CONNECTION.", one.link.Label())
	case plan.Passthrough(service) && statesCapacity(one.settings):
		b.Refuse("apply.backend-mode", one.field, "The %s passes connections through, so it takes neither a scaler nor a capacity.", one.link.Label())
	default:
		if name := service.GetPortName(); plan.UsesNamedPort(service) && name != "" && len(numbersOf(b.Plan.Group.GetNamedPorts(), name)) == 0 {
			b.Warn("apply.backend-port", "group.namedPorts", "The %s sends traffic to the named port %s, which the plan lacks, so it will use port 80.", one.link.Label(), name)
		}
		return true
	}
	return false
}

func statesCapacity(b *computepb.Backend) bool {
	return cmp.Or(b.CapacityScaler, b.MaxUtilization, b.MaxRatePerInstance) != nil || cmp.Or(b.MaxRate, b.MaxConnections, b.MaxConnectionsPerInstance) != nil
}

// newEntry returns the backend with which a group joins a service.
func (b *builder) newEntry(group plan.Link, one statedBackend) *computepb.Backend {
	entry := entryFor(group, one.settings)
	entry.BalancingMode = cmp.Or(entry.BalancingMode, new(plan.BalancingMode(b.service(one.link))))
	return entry
}

// refuseMixedModes holds Google's rule for a group in several services: a mode that goes by the VMs' load mixes with no other.
func (b *builder) refuseMixedModes(entries []*computepb.Backend) {
	modes := collect.SortedSet(collect.Map(entries, (*computepb.Backend).GetBalancingMode))
	if len(modes) > 1 && (slices.Contains(modes, "UTILIZATION") || slices.Contains(modes, "CUSTOM_METRICS")) {
		b.Refuse("apply.backend-mode", "backends", "One group cannot be balanced by %s at once. State balancingMode RATE, with maxRatePerInstance, for its proxies.", plan.Each(modes))
	}
}

// join adds the steps that give a group the plan's new and changed backends once its VMs are up. It returns the last, and
// the names of the services joined.
func (b *builder) join(group plan.Link, held memberships, after int) (last int, joined []string) {
	last, entries, awaited := after, map[plan.Link]*computepb.Backend{}, false
	for _, service := range fleet.ServicesOf(group, b.Services) {
		if link := linkOfService(service); held.settings(link) == nil || b.states(link) {
			entries[link] = entryIn(service, group)
		}
	}
	for _, one := range b.statedBackends() {
		was := held.settings(one.link)
		if was != nil && proto.Equal(was, one.settings) || !b.canJoin(one) {
			continue
		}
		step := job.Step{Title: "Change " + group.Label() + " in " + one.link.Label(), Reason: "The service's other backends stay as they are."}
		if live := entries[one.link]; live != nil {
			step.Call = steps.BackendCall(one.link, entryFor(group, was), entryFor(group, one.settings))
			entries[one.link] = steps.Patched(live, steps.Records(entryFor(group, was), entryFor(group, one.settings)))
		} else {
			if !awaited {
				last, awaited = b.await(group, last), true
			}
			entries[one.link], joined = b.newEntry(group, one), append(joined, one.link.Label())
			step.Title, step.Call = "Add "+group.Label()+" to "+one.link.Label(), steps.BackendCall(one.link, nil, entries[one.link])
		}
		step.Call.Records, step.Call.RecordsIn = held.recordsFor(one.link, one.settings), group
		last = b.Add(step, last)
	}
	if last != after {
		b.refuseMixedModes(slices.Collect(maps.Values(entries)))
	}
	return last, joined
}

// leave adds the steps that take a group out of the services that its plan no longer names.
func (b *builder) leave(group plan.Link, held memberships, last int) int {
	for _, link := range held.services() {
		if b.states(link) {
			continue
		}
		step := detaching(group, link)
		if service := b.service(link); entryIn(service, group) == nil {
			step.Call = &job.Call{Verb: job.Record, Target: group}
		} else {
			b.Warn("apply.backend-left", "backends", "The %s stops sending traffic to this group, and drains no connection. It is left with %s.",
				link.Label(), plan.Count(len(service.GetBackends())-1, "other backend"))
		}
		step.Call.Records, step.Call.RecordsIn = held.recordsFor(link, nil), group
		last = b.Add(step, last)
	}
	return last
}

func detaching(group, service plan.Link) job.Step {
	return job.Step{Title: "Take " + group.Label() + " out of " + service.Label(), Reason: "The service's other backends stay as they are.",
		Call: steps.BackendCall(service, entryFor(group, nil), nil)}
}

// backendDrift compares the backends that the plan states. A service that others have put the group in is their business.
func (b *builder) backendDrift() (drift steps.Drift) {
	held := membershipsOf(b.Ledger.Find(b.Subject))
	record := func(service plan.Link, edit func(*computepb.Backend) *computepb.Backend) func(*steps.Input, bool) {
		return func(in *steps.Input, _ bool) {
			now := membershipsOf(in.Ledger.Find(b.Subject))
			in.Amend(b.Subject, now.recordsFor(service, edit(now.settings(service))))
		}
	}
	for _, one := range b.statedBackends() {
		mine, theirs := held.settings(one.link), entryIn(b.service(one.link), b.Subject)
		place := func(p *plan.Plan) int {
			return slices.IndexFunc(p.Backends, func(backend plan.Backend) bool { return backend.Names(one.link) })
		}
		if mine != nil && theirs == nil {
			drift.Add(steps.Difference{Change: plan.Change{Field: one.field, Old: one.link.String()}, NoSetting: true,
				Keep:   func(p *plan.Plan) { p.Backends = slices.Delete(p.Backends, place(p), place(p)+1) },
				Record: record(one.link, func(*computepb.Backend) *computepb.Backend { return nil })})
		}
		if mine == nil || theirs == nil {
			continue
		}
		for _, name := range steps.ChangedFields(mine, theirs) {
			if !plan.States(mine, name) {
				continue
			}
			take := func(settings *computepb.Backend) *computepb.Backend {
				settings = cmp.Or(settings, &computepb.Backend{})
				steps.CopyFields(settings, theirs, name)
				return settings
			}
			shown := func(settings *computepb.Backend) string { return plan.Holding(settings).Get("backends[0]." + name) }
			drift.Add(steps.Difference{Change: plan.Change{Field: one.field + "." + name, Old: shown(mine), New: shown(theirs)},
				Keep: func(p *plan.Plan) { take(p.Backends[place(p)].Settings) }, Record: record(one.link, take)})
		}
	}
	return drift
}

// adoptedBackends states a group's place in each service, less Google's defaults and the entries that another system manages.
func adoptedBackends(group plan.Link, services []*computepb.BackendService) (backends []plan.Backend) {
	for _, service := range fleet.ServicesOf(group, services) {
		entry := entryIn(service, group)
		if entry.OrchestrationInfo != nil {
			continue
		}
		settings := steps.Without(entry, "group")
		if settings.GetCapacityScaler() == 1 {
			settings.CapacityScaler = nil
		}
		backends = append(backends, plan.Backend{Service: linkOfService(service).String(), Settings: settings})
	}
	return backends
}
