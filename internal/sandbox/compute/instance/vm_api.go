package instance

import (
	"cmp"
	"fmt"
	"net/http"
	"path"
	"regexp"
	"slices"
	"strings"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/compute"
	"drover/internal/sandbox/compute/template"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/rest"
	"drover/internal/sandbox/values"
)

// A parsedInstance is an Instance split into what a template could hold and the rest.
type parsedInstance struct {
	properties *pb.InstanceProperties
	own        *pb.Instance
}

// parseInstance checks an Instance. Unlike a template, it must name things by zonal links.
func (c *Controller) parseInstance(scope string, in *pb.Instance) (parsedInstance, error) {
	p := &pb.InstanceProperties{}
	values.CopyShared(in, p)
	var problem error
	shorten := func(field string, value **string, collection string) {
		target, err := c.Resolve("resource."+field, **value, collection)
		if err == nil && link.Scope(target) != scope && link.Scope(target) != link.RegionScope(scope) {
			err = apierror.Invalid("resource."+field, **value, "The resource must be in '%s'.", scope)
		}
		*value, problem = new(path.Base(**value)), cmp.Or(problem, err)
	}
	values.Fill(&p.MachineType, "")
	shorten("machineType", &p.MachineType, "machineTypes")
	for _, a := range p.GuestAccelerators {
		values.Fill(&a.AcceleratorType, "")
		shorten("guestAccelerators.acceleratorType", &a.AcceleratorType, "acceleratorTypes")
	}
	for i, d := range p.Disks {
		if d.GetInitializeParams().GetDiskType() != "" {
			shorten(fmt.Sprintf("disks[%d].initializeParams.diskType", i), &d.InitializeParams.DiskType, "diskTypes")
		}
		if d.Source != nil {
			_, err := c.Resolve(fmt.Sprintf("resource.disks[%d].source", i), d.GetSource(), "disks")
			problem = cmp.Or(problem, err)
		}
		problem = cmp.Or(problem, c.policies.CheckForDisk(scope, d.GetInitializeParams().GetResourcePolicies()))
	}
	if host := in.GetHostname(); host != "" && !strings.Contains(host, ".") {
		return parsedInstance{}, apierror.Invalid("resource.hostname", host, "Must be a fully qualified domain name.")
	}
	own := &pb.Instance{Hostname: in.Hostname, DeletionProtection: in.DeletionProtection, DisplayDevice: in.DisplayDevice}
	return parsedInstance{p, own}, cmp.Or(problem, c.templates.Normalize("resource", link.RegionScope(scope), p),
		c.templates.CheckZone(p, path.Base(scope)), c.policies.CheckForInstance(scope, p.ResourcePolicies))
}

// checkAddresses refuses an address that another VM has, and an external one that is not the project's.
func (c *Controller) checkAddresses(vmPath string, p *pb.InstanceProperties) error {
	for _, nic := range p.NetworkInterfaces {
		wanted := []string{c.networks.LiteralIP(nic.GetNetworkIP())}
		for _, access := range nic.AccessConfigs {
			if ip := access.GetNatIP(); ip != "" && c.networks.AddressOf(ip) == "" && c.vmWithIP(ip) != vmPath {
				return apierror.Invalid("resource.networkInterfaces.accessConfigs.natIP", ip, "The specified external IP address was not found in this region.")
			}
			wanted = append(wanted, access.GetNatIP())
		}
		for _, ip := range wanted {
			if ip != "" && c.vmWithIP(ip) != "" && c.vmWithIP(ip) != vmPath {
				return apierror.Invalid("resource.networkInterfaces", ip, "The IP address is already being used by another resource.")
			}
		}
	}
	return nil
}

func (c *Controller) insertInstance(r *rest.Call, in *pb.Instance) (compute.Change, error) {
	d, err := c.parseInstance(r.Scope, in)
	if err != nil {
		return nil, err
	}
	return func() error {
		defer c.forgetUnusedBlueprints()
		return c.createVM(&VM{Path: r.Path(), ID: r.NewID, Blueprint: c.addBlueprint(d.properties), Own: &ownSettings{Fields: d.own}}, 0)
	}, c.checkAddresses(r.Path(), d.properties)
}

// onVM is [compute.Existing] for calls that a group's VM takes too. Its group then repairs it.
func (c *Controller) onVM(do func(*rest.Call, *VM) (compute.Change, error)) compute.Mutation {
	return compute.Existing(c.API, c.VMs, func(r *rest.Call, v *VM) (compute.Change, error) {
		commit, err := do(r, v)
		return func() error {
			if g := c.Groups[v.Group]; g != nil {
				defer c.Step(g)
			}
			return commit()
		}, err
	})
}

func (c *Controller) deleteInstance(_ *rest.Call, v *VM) (compute.Change, error) {
	if v.Own != nil && v.Own.Fields.GetDeletionProtection() {
		return nil, apierror.BadRequest("Invalid resource usage: 'Resource cannot be deleted if it's protected against deletion.'.")
	}
	return compute.Infallible(func() {
		for _, set := range c.unmanaged {
			set.VMs = slices.DeleteFunc(set.VMs, func(member string) bool { return member == v.Path })
		}
		if g := c.Groups[v.Group]; g != nil {
			c.destroyKeepingState(g, cmp.Or(g.member(v.Path), g.stopped(v.Path)), v)
		} else {
			c.destroy(v)
		}
		c.forgetUnusedBlueprints()
	}), nil
}

func (c *Controller) stopInstance(r *rest.Call, v *VM) (compute.Change, error) {
	if slices.ContainsFunc(c.properties(v).Disks, template.IsScratch) && !r.Query.Has("discardLocalSsd") {
		return nil, apierror.BadRequest("VM has a Local SSD attached but an undefined value for `discardLocalSsd`.")
	}
	return compute.Infallible(func() { c.stop(v, 0) }), nil
}

func (c *Controller) startInstance(_ *rest.Call, v *VM) (compute.Change, error) {
	return func() error { return c.start(v) }, nil
}

func (c *Controller) start(v *VM) error {
	if v.Halting.IsZero() {
		return nil
	}
	if err := cmp.Or(c.checkAccounts(c.properties(v)), c.checkCapacity(v, nil)); err != nil {
		return err
	}
	c.boot(v, 0)
	return nil
}

func (c *Controller) resetInstance(_ *rest.Call, v *VM) (compute.Change, error) {
	if v.status(c.Now) != running {
		return nil, apierror.NotReady(v.Path)
	}
	return compute.Infallible(func() {
		c.stop(v, 0)
		c.boot(v, 0)
	}), nil
}

func getIAMPolicy(_ *rest.Call, v *VM) (any, error) { return showIAMPolicy(v), nil }

func showIAMPolicy(v *VM) *pb.Policy {
	if v.Own == nil || v.Own.Edits == 0 {
		return &pb.Policy{Etag: new("ACAB")} // Google's etag for a policy that was never set
	}
	return &pb.Policy{Etag: values.Fingerprint(v.ID, v.Own.Edits), Version: new(int32(1)), Bindings: v.Own.Bindings}
}

var validMember = regexp.MustCompile(`^(allUsers|allAuthenticatedUsers|(user|group|serviceAccount|domain|principal|principalSet|deleted):.+)$`)

// setIAMPolicy answers with the policy, not an operation. Without an etag it overwrites blindly.
func (c *Controller) setIAMPolicy(r *rest.Call, v *VM) (any, error) {
	request := &pb.ZoneSetPolicyRequest{}
	if v.Own == nil {
		return nil, apierror.NotSimulated("changes to one VM of a managed group")
	}
	if err := rest.Decode(r.Body, request); err != nil {
		return nil, err
	}
	policy := cmp.Or(request.Policy, &pb.Policy{Bindings: request.Bindings, Etag: request.Etag})
	if policy.GetEtag() != "" && policy.GetEtag() != showIAMPolicy(v).GetEtag() {
		return nil, apierror.New(http.StatusConflict, "aborted", "", "There were concurrent policy changes. Please retry the whole read-modify-write with exponential backoff.")
	}
	for _, binding := range policy.Bindings {
		if !strings.Contains(binding.GetRole(), "roles/") {
			return nil, apierror.Invalid("policy.bindings.role", binding.GetRole(), "The role name must be in the form roles/{role}.")
		}
		for _, member := range binding.Members {
			if email := strings.TrimPrefix(member, "serviceAccount:"); c.accounts.Unusable(email) {
				return nil, apierror.BadRequest("Service account %s does not exist.", email)
			}
			if !validMember.MatchString(member) {
				return nil, apierror.Invalid("policy.bindings.members", member, "The member is of an unknown type.")
			}
		}
		slices.Sort(binding.Members)
	}
	v.Own.Bindings = slices.DeleteFunc(policy.Bindings, func(b *pb.Binding) bool { return len(b.Members) == 0 })
	v.Own.Edits++
	return showIAMPolicy(v), c.Save()
}
