package instance

import (
	"cmp"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/compute"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/quota"
	"drover/internal/sandbox/rest"
	"drover/internal/sandbox/values"
)

const (
	flexStart = "FLEX_START"
	accepted  = "ACCEPTED"

	minRunDuration = 10 * time.Minute
	maxRunDuration = 7 * 24 * time.Hour
)

// A resizeRequest asks for VMs that come all at once. While it is accepted they count
// in the group's target size, and are members that wait in CREATING.
type resizeRequest struct {
	Spec *pb.InstanceGroupManagerResizeRequest
	Runs time.Duration `json:",omitempty"` // how long its VMs last; 0 for no limit
	Due  time.Time     `json:",omitzero"`  // when it is next tried; zero unless it is accepted
}

func (c *Controller) serveResizeRequests() {
	const route = " instanceGroupManagers/*/resizeRequests"
	c.Mutate("POST"+route, c.onGroup(rest.WithBody(c.insertResizeRequest)))
	c.Mutate("POST"+route+"/*/cancel", c.onGroup(onRequest(c.cancelResizeRequest)))
	c.Mutate("DELETE"+route+"/*", c.onGroup(onRequest(deleteResizeRequest)))
	c.Handle("GET"+route, compute.Reading(c.Groups, c.listResizeRequests))
	c.Handle("GET"+route+"/*", compute.Reading(c.Groups, onRequest(getResizeRequest)))
}

func (g *Group) requestPath(name string) string { return link.Join(g.Path, "resizeRequests", name) }

// onRequest finds the resize request that a call names within its group.
func onRequest[R any](do func(*rest.Call, *Group, *resizeRequest) (R, error)) func(*rest.Call, *Group) (R, error) {
	return func(r *rest.Call, g *Group) (none R, err error) {
		if request := g.Requests[r.Child]; request != nil {
			return do(r, g, request)
		}
		return none, apierror.NotFound(g.requestPath(r.Child))
	}
}

func getResizeRequest(_ *rest.Call, _ *Group, request *resizeRequest) (any, error) {
	return request.Spec, nil
}

// checkNoRequestWaits refuses a change of size or a canary while a request is accepted.
func (g *Group) checkNoRequestWaits() error {
	if name := values.FirstKey(g.Requests, func(r *resizeRequest) bool { return r.Spec.GetState() == accepted }); name != "" {
		return apierror.ConditionNotMet("The size and the number of versions cannot be changed while the resize request '%s' is accepted.", name)
	}
	return nil
}

// checkUpdatable refuses to update or recreate a VM that a resize request made.
func checkUpdatable(members []*Member) error {
	if m := values.Find(members, func(m *Member) bool { return m.Request != "" }); m != nil {
		return apierror.Invalid("resource.instances", link.Qualified(m.Path), "Instances that were created by a resize request cannot be updated.")
	}
	return nil
}

func (c *Controller) insertResizeRequest(r *rest.Call, g *Group, spec *pb.InstanceGroupManagerResizeRequest) (compute.Change, error) {
	scheduling := c.versionProperties(g.Spec.Versions[0]).GetScheduling()
	runs := time.Duration(cmp.Or(spec.GetRequestedRunDuration().GetSeconds(), scheduling.GetMaxRunDuration().GetSeconds())) * time.Second
	switch {
	case !rest.ValidName.MatchString(spec.GetName()):
		return nil, apierror.Invalid("resource.name", spec.GetName(), "Must be a match of regex '%s'", rest.ValidName)
	case g.Requests[spec.GetName()] != nil:
		return nil, apierror.AlreadyExists(g.requestPath(spec.GetName()))
	case spec.GetResizeBy() < 1:
		return nil, apierror.Invalid("resource.resizeBy", spec.GetResizeBy(), "Must be at least 1.")
	case scheduling.GetProvisioningModel() == flexStart && (runs < minRunDuration || runs > maxRunDuration):
		return nil, apierror.Invalid("resource.requestedRunDuration", runs.Seconds(), "Must be between 10 minutes and 7 days.")
	}
	return compute.Infallible(func() {
		spec.Kind, spec.Id, spec.CreationTimestamp = new("compute#instanceGroupManagerResizeRequest"), new(r.NewID), values.Timestamp(c.Now)
		spec.SelfLink, spec.State, spec.Status = link.To(g.requestPath(spec.GetName())), new(accepted), nil
		spec.Zone, spec.Region = link.ZoneAndRegion(r.Scope)
		c.accept(g, &resizeRequest{Spec: spec, Runs: runs, Due: c.Now.Add(c.BootDelay)})
	}), cmp.Or(checkTakesRequests(g, scheduling), checkSize(r.Scope, g.Spec, g.Spec.GetTargetSize()+spec.GetResizeBy()))
}

// checkTakesRequests refuses what Google's guide "About resize requests in a MIG" rules out.
func checkTakesRequests(g *Group, scheduling *pb.Scheduling) error {
	refuse := func(need string) error { return apierror.BadRequest("Resize requests need %s.", need) }
	switch model := scheduling.GetProvisioningModel(); {
	case model != flexStart && model != "RESERVATION_BOUND":
		return refuse("an instance template with the provisioning model FLEX_START or RESERVATION_BOUND")
	case repairs(g):
		return refuse("a group whose repairs are turned off")
	case link.ScopeKind(link.Scope(g.Path)) == link.InRegion && targetShape(g.Spec) != "ANY_SINGLE_ZONE":
		return refuse("the target shape ANY_SINGLE_ZONE in a regional group")
	case len(selectedMachines(g.Spec)) > 0 || len(g.Spec.Versions) > 1:
		return refuse("a group with one version and no instance flexibility")
	}
	return nil
}

func (c *Controller) accept(g *Group, request *resizeRequest) {
	if g.Requests == nil {
		g.Requests = map[string]*resizeRequest{}
	}
	g.Requests[request.Spec.GetName()] = request
	s := c.survey(g)
	zone, count := c.openZones(s)[0], request.Spec.GetResizeBy()
	g.Spec.TargetSize = new(g.Spec.GetTargetSize() + count)
	g.Shares[zone] += int(count)
	for range count {
		m := c.addMember(s, zone, s.targets[0])
		m.Request, m.Queued, m.Due = request.Spec.GetName(), true, time.Time{}
	}
}

func (g *Group) queuedFor(request string) []*Member {
	return values.Filter(g.Members, func(m *Member) bool { return m.Queued && m.Request == request })
}

// advanceRequests tries the requests that are due, and deletes the VMs whose time is up.
func (c *Controller) advanceRequests(g *Group) {
	for _, name := range values.SortedKeys(g.Requests) {
		if request := g.Requests[name]; !request.Due.IsZero() && !request.Due.After(c.Now) {
			c.tryRequest(g, request)
		}
	}
	for _, m := range g.Members {
		if m.Action != deleting && !m.Expires.IsZero() && !m.Expires.After(c.Now) {
			c.dismiss(g, m)
		}
	}
}

// tryRequest makes all of a request's VMs or none. It waits out a lack of stock or quota, and fails on anything else.
func (c *Controller) tryRequest(g *Group, request *resizeRequest) {
	members := g.queuedFor(request.Spec.GetName())
	if len(members) == 0 {
		c.endRequest(g, request, "CANCELLED")
		return
	}
	first := &VM{Path: members[0].Path, Blueprint: members[0].Blueprint, Group: g.Path}
	if err := c.creationFault(first); err != nil {
		request.Spec.Status = &pb.InstanceGroupManagerResizeRequestStatus{Error: &pb.Error{Errors: apierror.From(err).Entries()}}
		c.endRequest(g, request, "FAILED")
		return
	}
	others := quota.Demand{}
	for range members[1:] {
		others.Add(c.machineDemand(c.properties(first)))
	}
	if err := c.checkCapacity(first, others); err != nil {
		attempt := &pb.InstanceGroupManagerResizeRequestStatusLastAttempt{Error: &pb.Error{Errors: apierror.From(err).Entries()}}
		request.Spec.Status, request.Due = &pb.InstanceGroupManagerResizeRequestStatus{LastAttempt: attempt}, c.Now.Add(maxRetryPause)
		return
	}
	request.Spec.State, request.Spec.Status, request.Due = new("SUCCEEDED"), nil, time.Time{}
	for _, m := range members {
		m.Queued, m.Due = false, c.Now
		if request.Runs > 0 {
			m.Expires = c.Now.Add(request.Runs)
		}
	}
}

// endRequest gives up the VMs that a request waits for.
func (c *Controller) endRequest(g *Group, request *resizeRequest, state string) {
	request.Spec.State, request.Due = &state, time.Time{}
	for _, m := range g.queuedFor(request.Spec.GetName()) {
		c.dismiss(g, m)
	}
}

func (c *Controller) cancelResizeRequest(r *rest.Call, g *Group, request *resizeRequest) (compute.Change, error) {
	if request.Spec.GetState() != accepted {
		return nil, apierror.ConditionNotMet("Only an accepted resize request can be cancelled, and '%s' is %s.", r.Child, request.Spec.GetState())
	}
	return compute.Infallible(func() { c.endRequest(g, request, "CANCELLED") }), nil
}

func deleteResizeRequest(r *rest.Call, g *Group, request *resizeRequest) (compute.Change, error) {
	if request.Spec.GetState() == accepted {
		return nil, apierror.ConditionNotMet("The resize request '%s' is accepted, and must be cancelled first.", r.Child)
	}
	return compute.Infallible(func() { delete(g.Requests, r.Child) }), nil
}

func (c *Controller) listResizeRequests(r *rest.Call, g *Group) (any, error) {
	page, next, err := compute.Page(c.API, r, values.SortedKeys(g.Requests), func(name string) string { return name })
	out := &pb.InstanceGroupManagerResizeRequestsListResponse{Kind: new("compute#instanceGroupManagerResizeRequestList"), NextPageToken: next}
	for _, name := range page {
		out.Items = append(out.Items, g.Requests[name].Spec)
	}
	return out, err
}
