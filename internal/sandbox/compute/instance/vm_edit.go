package instance

import (
	"cmp"
	"fmt"
	"slices"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/compute"
	"drover/internal/sandbox/compute/network"
	"drover/internal/sandbox/compute/policy"
	"drover/internal/sandbox/compute/template"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/rest"
	"drover/internal/sandbox/values"
)

// An edit changes an Instance as the API shows it.
type edit func(r *rest.Call, in *pb.Instance) error

// instanceEdits are the methods that change a VM, by route.
var instanceEdits = map[string]edit{
	"PUT instances/*": editWith(func(in, body *pb.Instance) error {
		current := in.GetFingerprint()
		proto.Reset(in)
		proto.Merge(in, body)
		return rest.CheckFingerprint(current, body.GetFingerprint())
	}),
	"POST instances/*/setMetadata": editWith(func(in *pb.Instance, body *pb.Metadata) error {
		in.Metadata.Items = body.Items
		return rest.CheckFingerprint(in.Metadata.GetFingerprint(), body.GetFingerprint())
	}),
	"POST instances/*/setTags": editWith(func(in *pb.Instance, body *pb.Tags) error {
		in.Tags.Items = body.Items
		return rest.CheckFingerprint(in.Tags.GetFingerprint(), body.GetFingerprint())
	}),
	"POST instances/*/setLabels": editWith(func(in *pb.Instance, body *pb.InstancesSetLabelsRequest) error {
		in.Labels = body.Labels
		return rest.CheckFingerprint(in.GetLabelFingerprint(), body.GetLabelFingerprint())
	}),
	"POST instances/*/setMachineType": setting(func(in *pb.Instance, body *pb.InstancesSetMachineTypeRequest) {
		in.MachineType = body.MachineType
	}),
	"POST instances/*/setMachineResources": setting(func(in *pb.Instance, body *pb.InstancesSetMachineResourcesRequest) {
		in.GuestAccelerators = body.GuestAccelerators
	}),
	"POST instances/*/setMinCpuPlatform": setting(func(in *pb.Instance, body *pb.InstancesSetMinCpuPlatformRequest) {
		in.MinCpuPlatform = values.Optional(body.GetMinCpuPlatform())
		if in.GetMinCpuPlatform() == "Automatic" {
			in.MinCpuPlatform = nil
		}
	}),
	"POST instances/*/setServiceAccount": setting(func(in *pb.Instance, body *pb.InstancesSetServiceAccountRequest) {
		in.ServiceAccounts = nil
		if body.GetEmail() != "" {
			in.ServiceAccounts = []*pb.ServiceAccount{{Email: body.Email, Scopes: body.Scopes}}
		}
	}),
	"POST instances/*/setScheduling":        setting(func(in *pb.Instance, body *pb.Scheduling) { in.Scheduling = body }),
	"PATCH instances/*/updateDisplayDevice": setting(func(in *pb.Instance, body *pb.DisplayDevice) { in.DisplayDevice = body }),
	"PATCH instances/*/updateShieldedInstanceConfig": setting(func(in *pb.Instance, body *pb.ShieldedInstanceConfig) {
		proto.Merge(in, &pb.Instance{ShieldedInstanceConfig: body})
	}),
	"POST instances/*/setDeletionProtection": func(r *rest.Call, in *pb.Instance) error {
		in.DeletionProtection = new(r.Query.Get("deletionProtection") != "false")
		return nil
	},
	"POST instances/*/addResourcePolicies":    func(r *rest.Call, in *pb.Instance) error { return policy.Edit(r, &in.ResourcePolicies) },
	"POST instances/*/removeResourcePolicies": func(r *rest.Call, in *pb.Instance) error { return policy.Edit(r, &in.ResourcePolicies) },

	"POST instances/*/attachDisk": setting(func(in *pb.Instance, body *pb.AttachedDisk) { in.Disks = append(in.Disks, body) }),
	"POST instances/*/detachDisk": onDevice(func(_ *rest.Call, in *pb.Instance, i int) { in.Disks = slices.Delete(in.Disks, i, i+1) }),
	"POST instances/*/setDiskAutoDelete": onDevice(func(r *rest.Call, in *pb.Instance, i int) {
		in.Disks[i].AutoDelete = new(r.Query.Get("autoDelete") == "true")
	}),

	"POST instances/*/addAccessConfig": onInterface(func(r *rest.Call, nic *pb.NetworkInterface) error {
		if len(nic.AccessConfigs) > 0 {
			return apierror.BadRequest("At most one access config currently supported.")
		}
		nic.AccessConfigs = []*pb.AccessConfig{{}}
		return rest.Decode(r.Body, nic.AccessConfigs[0])
	}),
	"POST instances/*/deleteAccessConfig": onInterface(func(r *rest.Call, nic *pb.NetworkInterface) error {
		if name := r.Query.Get("accessConfig"); len(nic.AccessConfigs) == 0 || nic.AccessConfigs[0].GetName() != name {
			return apierror.Invalid("accessConfig", name, "The interface has no access config of this name.")
		}
		nic.AccessConfigs = nil
		return nil
	}),
	"PATCH instances/*/updateNetworkInterface": onInterface(func(r *rest.Call, nic *pb.NetworkInterface) error {
		body, old := &pb.NetworkInterface{}, proto.CloneOf(nic)
		if err := cmp.Or(rest.Decode(r.Body, body), rest.DecodeChange(r, old, nic)); err != nil {
			return err
		}
		if network.NameOf(nic) != network.NameOf(old) {
			nic.NetworkIP = body.NetworkIP
		}
		return rest.CheckFingerprint(old.GetFingerprint(), body.GetFingerprint())
	}),
}

func editWith[M any, P rest.Message[M]](apply func(in *pb.Instance, body P) error) edit {
	return func(r *rest.Call, in *pb.Instance) error {
		body := P(new(M))
		if err := rest.Decode(r.Body, body); err != nil {
			return err
		}
		return apply(in, body)
	}
}

// setting is [editWith] for an edit that cannot fail.
func setting[M any, P rest.Message[M]](set func(in *pb.Instance, body P)) edit {
	return editWith(func(in *pb.Instance, body P) error {
		set(in, body)
		return nil
	})
}

func onDevice(apply func(r *rest.Call, in *pb.Instance, index int)) edit {
	return func(r *rest.Call, in *pb.Instance) error {
		name := r.Query.Get("deviceName")
		i := slices.IndexFunc(in.Disks, func(d *pb.AttachedDisk) bool { return d.GetDeviceName() == name })
		if i < 0 {
			return apierror.Invalid("deviceName", name, "No attached disk found with this device name.")
		}
		apply(r, in, i)
		return nil
	}
}

func onInterface(apply func(r *rest.Call, nic *pb.NetworkInterface) error) edit {
	return func(r *rest.Call, in *pb.Instance) error {
		name := r.Query.Get("networkInterface")
		for _, nic := range in.NetworkInterfaces {
			if nic.GetName() == name {
				return apply(r, nic)
			}
		}
		return apierror.Invalid("networkInterface", name, "The instance has no network interface of this name.")
	}
}

// disruptionOf says what it takes to change a VM: replace means that it cannot be done.
func disruptionOf(from, to parsedInstance) disruption {
	a, b := proto.CloneOf(from.properties), proto.CloneOf(to.properties)
	fixed := func(d parsedInstance) string {
		p := d.properties
		scratchDisks := values.Filter(p.Disks, template.IsScratch)
		return fmt.Sprint(d.own.GetHostname(), template.ConfidentialType(p), len(p.NetworkInterfaces), len(scratchDisks), link.Path(p.Disks[0].GetSource()))
	}
	if fixed(from) != fixed(to) {
		return replace
	}
	for _, p := range []*pb.InstanceProperties{a, b} {
		p.Metadata, p.Labels, p.Tags, p.Description, p.Disks, p.ResourcePolicies, p.CanIpForward = nil, nil, nil, nil, nil, nil, nil
		p.Scheduling.AutomaticRestart, p.Scheduling.OnHostMaintenance = nil, nil
		for _, nic := range p.NetworkInterfaces {
			nic.AccessConfigs, nic.AliasIpRanges, nic.Fingerprint = nil, nil, nil
		}
	}
	if proto.Equal(a, b) && from.own.DisplayDevice.GetEnableDisplay() == to.own.DisplayDevice.GetEnableDisplay() {
		return refresh
	}
	return restart
}

// editing makes a mutation of an edit. Only instances.update can be allowed to restart the VM by itself.
func (c *Controller) editing(apply edit) compute.Mutation {
	return compute.Existing(c.API, c.VMs, func(r *rest.Call, v *VM) (compute.Change, error) {
		if v.Own == nil {
			return nil, apierror.NotSimulated("changes to one VM of a managed group")
		}
		in := proto.CloneOf(c.showInstance(v))
		from, _ := c.parseInstance(r.Scope, in) // only what it becomes has to be valid
		if err := apply(r, in); err != nil {
			return nil, err
		}
		to, err := c.parseInstance(r.Scope, in)
		if err != nil {
			return nil, err
		}
		how := disruptionOf(from, to)
		restarts := how == restart && v.Halting.IsZero()
		switch {
		case how == replace:
			return nil, apierror.Invalid("resource", r.Name, "The hostname, boot disk, local SSDs, confidential settings and number of interfaces cannot be changed.")
		case restarts && r.Verb != "":
			return nil, apierror.NotReady(v.Path)
		case restarts && r.Query.Get("mostDisruptiveAllowedAction") != "RESTART":
			return nil, apierror.Invalid("mostDisruptiveAllowedAction", r.Query.Get("mostDisruptiveAllowedAction"), "The update needs the action RESTART.")
		}
		return func() error { return c.applyEdit(v, to, restarts) }, c.checkAddresses(v.Path, to.properties)
	})
}

func (c *Controller) applyEdit(v *VM, to parsedInstance, restarts bool) error {
	defer c.forgetUnusedBlueprints()
	if err := c.checkAccounts(to.properties); err != nil {
		return err
	}
	if restarts {
		c.stop(v, 0)
	}
	if err := c.applyBlueprint(v, c.addBlueprint(to.properties)); err != nil {
		return err
	}
	v.Own.Fields, v.NICs = to.own, nil
	c.assignAddresses(v)
	if restarts {
		return c.start(v)
	}
	return nil
}
