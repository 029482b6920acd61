package sandbox

import (
	"cmp"
	"slices"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"
)

// instanceEdits are the methods that change a VM, by route.
var instanceEdits = map[string]edit{
	"PUT instances/*": withBody(func(in, body *pb.Instance) error {
		if body.GetFingerprint() != in.GetFingerprint() {
			return staleFingerprint()
		}
		proto.Reset(in)
		proto.Merge(in, body)
		return nil
	}),
	"POST instances/*/setMetadata": withBody(func(in *pb.Instance, body *pb.Metadata) error {
		in.Metadata.Items = body.Items
		return sameFingerprint(in.Metadata.GetFingerprint(), body.GetFingerprint())
	}),
	"POST instances/*/setTags": withBody(func(in *pb.Instance, body *pb.Tags) error {
		in.Tags.Items = body.Items
		return sameFingerprint(in.Tags.GetFingerprint(), body.GetFingerprint())
	}),
	"POST instances/*/setLabels": withBody(func(in *pb.Instance, body *pb.InstancesSetLabelsRequest) error {
		in.Labels = body.Labels
		return sameFingerprint(in.GetLabelFingerprint(), body.GetLabelFingerprint())
	}),
	"POST instances/*/setMachineType": setting(func(in *pb.Instance, body *pb.InstancesSetMachineTypeRequest) {
		in.MachineType = body.MachineType
	}),
	"POST instances/*/setMachineResources": setting(func(in *pb.Instance, body *pb.InstancesSetMachineResourcesRequest) {
		in.GuestAccelerators = body.GuestAccelerators
	}),
	"POST instances/*/setMinCpuPlatform": setting(func(in *pb.Instance, body *pb.InstancesSetMinCpuPlatformRequest) {
		if in.MinCpuPlatform = optional(body.GetMinCpuPlatform()); in.GetMinCpuPlatform() == "Automatic" {
			in.MinCpuPlatform = nil
		}
	}),
	"POST instances/*/setServiceAccount": setting(func(in *pb.Instance, body *pb.InstancesSetServiceAccountRequest) {
		if in.ServiceAccounts = nil; body.GetEmail() != "" {
			in.ServiceAccounts = []*pb.ServiceAccount{{Email: body.Email, Scopes: body.Scopes}}
		}
	}),
	"POST instances/*/setScheduling":        setting(func(in *pb.Instance, body *pb.Scheduling) { in.Scheduling = body }),
	"PATCH instances/*/updateDisplayDevice": setting(func(in *pb.Instance, body *pb.DisplayDevice) { in.DisplayDevice = body }),
	"PATCH instances/*/updateShieldedInstanceConfig": setting(func(in *pb.Instance, body *pb.ShieldedInstanceConfig) {
		proto.Merge(in, &pb.Instance{ShieldedInstanceConfig: body})
	}),
	"POST instances/*/setDeletionProtection": func(r *call, in *pb.Instance) error {
		in.DeletionProtection = new(r.Query.Get("deletionProtection") != "false")
		return nil
	},
	"POST instances/*/addResourcePolicies":    func(r *call, in *pb.Instance) error { return editPolicies(r, &in.ResourcePolicies) },
	"POST instances/*/removeResourcePolicies": func(r *call, in *pb.Instance) error { return editPolicies(r, &in.ResourcePolicies) },

	"POST instances/*/attachDisk": setting(func(in *pb.Instance, body *pb.AttachedDisk) { in.Disks = append(in.Disks, body) }),
	"POST instances/*/detachDisk": onDevice(func(_ *call, in *pb.Instance, i int) { in.Disks = slices.Delete(in.Disks, i, i+1) }),
	"POST instances/*/setDiskAutoDelete": onDevice(func(r *call, in *pb.Instance, i int) {
		in.Disks[i].AutoDelete = new(r.Query.Get("autoDelete") == "true")
	}),

	"POST instances/*/addAccessConfig": onInterface(func(r *call, nic *pb.NetworkInterface) error {
		if len(nic.AccessConfigs) > 0 {
			return badRequest("badRequest", "At most one access config currently supported.")
		}
		nic.AccessConfigs = []*pb.AccessConfig{{}}
		return decode(r.Body, nic.AccessConfigs[0])
	}),
	"POST instances/*/deleteAccessConfig": onInterface(func(r *call, nic *pb.NetworkInterface) error {
		if name := r.Query.Get("accessConfig"); len(nic.AccessConfigs) == 0 || nic.AccessConfigs[0].GetName() != name {
			return invalid("accessConfig", name, "The interface has no access config of this name.")
		}
		nic.AccessConfigs = nil
		return nil
	}),
	"PATCH instances/*/updateNetworkInterface": onInterface(func(r *call, nic *pb.NetworkInterface) error {
		body, old := &pb.NetworkInterface{}, proto.CloneOf(nic)
		if err := cmp.Or(decode(r.Body, body), decodeChange(r, old, nic)); err != nil {
			return err
		}
		if networkOf(nic) != networkOf(old) {
			nic.NetworkIP = body.NetworkIP
		}
		return sameFingerprint(old.GetFingerprint(), body.GetFingerprint())
	}),
}

func sameFingerprint(current, sent string) error {
	if current != sent {
		return staleFingerprint()
	}
	return nil
}

type message[M any] interface {
	*M
	proto.Message
}

func withBody[M any, P message[M]](apply func(in *pb.Instance, body P) error) edit {
	return func(r *call, in *pb.Instance) error {
		body := P(new(M))
		if err := decode(r.Body, body); err != nil {
			return err
		}
		return apply(in, body)
	}
}

// setting is [withBody] for an edit that cannot fail.
func setting[M any, P message[M]](set func(in *pb.Instance, body P)) edit {
	return withBody(func(in *pb.Instance, body P) error {
		set(in, body)
		return nil
	})
}

func onDevice(apply func(r *call, in *pb.Instance, index int)) edit {
	return func(r *call, in *pb.Instance) error {
		name := r.Query.Get("deviceName")
		i := slices.IndexFunc(in.Disks, func(d *pb.AttachedDisk) bool { return d.GetDeviceName() == name })
		if i < 0 {
			return invalid("deviceName", name, "No attached disk found with this device name.")
		}
		apply(r, in, i)
		return nil
	}
}

func onInterface(apply func(r *call, nic *pb.NetworkInterface) error) edit {
	return func(r *call, in *pb.Instance) error {
		name := r.Query.Get("networkInterface")
		for _, nic := range in.NetworkInterfaces {
			if nic.GetName() == name {
				return apply(r, nic)
			}
		}
		return invalid("networkInterface", name, "The instance has no network interface of this name.")
	}
}

// editPolicies serves addResourcePolicies and removeResourcePolicies, of VMs and of disks.
func editPolicies(r *call, attached *[]string) error {
	body, adding := &pb.DisksAddResourcePoliciesRequest{}, r.Verb == "addResourcePolicies"
	if err := decode(r.Body, body); err != nil {
		return err
	}
	for _, policy := range body.ResourcePolicies {
		full := *link(pathOf(policy))
		switch i := slices.Index(*attached, full); {
		case adding && i < 0:
			*attached = append(*attached, full)
		case adding:
			return invalid("resource.resourcePolicies", policy, "The resource policy is already attached.")
		case i < 0:
			return invalid("resource.resourcePolicies", policy, "The resource policy is not attached.")
		default:
			*attached = slices.Delete(*attached, i, i+1)
		}
	}
	return nil
}
