package instance

import (
	"cmp"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/catalog"
	"drover/internal/sandbox/compute"
	"drover/internal/sandbox/compute/healthcheck"
	"drover/internal/sandbox/compute/image"
	"drover/internal/sandbox/compute/network"
	"drover/internal/sandbox/compute/policy"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/rest"
	"drover/internal/sandbox/values"
)

// ownSettings are what only a VM outside a managed group has.
type ownSettings struct {
	Fields   *pb.Instance // those that a template cannot hold
	Bindings []*pb.Binding
	Edits    int // of the IAM policy
}

func (c *Controller) showInstance(v *VM) *pb.Instance {
	out, scope := &pb.Instance{}, link.Scope(v.Path)
	if v.Own != nil {
		out = proto.CloneOf(v.Own.Fields)
	}
	values.CopyShared(c.properties(v), out)
	out.Kind, out.Id, out.Name, out.SelfLink = new("compute#instance"), &v.ID, new(path.Base(v.Path)), link.To(v.Path)
	out.Zone, out.CreationTimestamp, out.Status = link.To(scope), values.Timestamp(v.Created), new(v.status(c.Now))
	out.CpuPlatform = new(cpuPlatform(out))
	out.MachineType = link.To(link.Join(scope, "machineTypes", out.GetMachineType()))
	out.StartRestricted = new(false)
	values.Fill(&out.DeletionProtection, false)
	if !c.Now.Before(v.Running) {
		out.LastStartTimestamp = values.Timestamp(v.Running)
	}
	if out.GetStatus() == terminated {
		out.LastStopTimestamp = values.Timestamp(v.Halted)
	}
	for _, a := range out.GuestAccelerators {
		a.AcceleratorType = link.To(link.Join(scope, "acceleratorTypes", a.GetAcceleratorType()))
	}
	out.ResourcePolicies = policy.Links(scope, out.ResourcePolicies)
	for _, account := range out.ServiceAccounts {
		if account.GetEmail() == "default" {
			account.Email = new(compute.DefaultServiceAccount)
		}
	}
	if v.Group != "" {
		out.Metadata.Items = append(out.Metadata.Items,
			&pb.Items{Key: new("instance-template"), Value: new(link.Join("projects", link.ProjectNumber, c.blueprints[v.Blueprint].Template))},
			&pb.Items{Key: new("created-by"), Value: new(link.Join("projects", link.ProjectNumber, v.Group))})
	}
	c.showAttachments(v, out)
	c.showInterfaces(v, out)
	out.Tags = cmp.Or(out.Tags, &pb.Tags{})
	out.Tags.Fingerprint, out.LabelFingerprint = values.Fingerprint(out.Tags.Items), values.Fingerprint(out.Labels)
	out.Fingerprint = values.Digest(out)
	return out
}

func cpuPlatform(vm *pb.Instance) string {
	family := catalog.SeriesOf(vm.GetMachineType())
	switch {
	case vm.GetStatus() != running:
		return "Unknown CPU Platform"
	case vm.GetMinCpuPlatform() != "":
		return vm.GetMinCpuPlatform()
	case strings.HasSuffix(family, "d"):
		return "AMD Milan"
	case strings.HasSuffix(family, "a"):
		return "Google Axion"
	}
	return "Intel Cascade Lake"
}

func (c *Controller) showAttachments(v *VM, out *pb.Instance) {
	for i, attached := range out.Disks {
		attached.InitializeParams, attached.Index = nil, new(int32(i))
		values.Fill(&attached.Boot, false)
		values.Fill(&attached.AutoDelete, false)
		values.FillText(&attached.Interface, "SCSI")
		attached.DiskSizeGb = new(catalog.DiskTypes["local-ssd"].DefaultGB)
		if d := c.disks.ByPath[v.disk(attached.GetDeviceName())]; d != nil {
			attached.Source, attached.DiskSizeGb = link.To(d.Path), &d.SizeGB
			attached.GuestOsFeatures, attached.Architecture = image.ShowFeatures(d.Features), values.Optional(d.Architecture)
		}
	}
	if slices.Contains(c.disks.ByPath[v.Disks[0].Disk].Features, "UEFI_COMPATIBLE") {
		shielded := cmp.Or(out.ShieldedInstanceConfig, &pb.ShieldedInstanceConfig{})
		values.Fill(&shielded.EnableSecureBoot, false)
		values.Fill(&shielded.EnableVtpm, true)
		values.Fill(&shielded.EnableIntegrityMonitoring, true)
		out.ShieldedInstanceConfig = shielded
		out.ShieldedInstanceIntegrityPolicy = &pb.ShieldedInstanceIntegrityPolicy{UpdateAutoLearnPolicy: new(true)}
	}
}

func (c *Controller) showInterfaces(v *VM, out *pb.Instance) {
	for i, nic := range out.NetworkInterfaces {
		held := v.NICs[i]
		for _, access := range nic.AccessConfigs {
			access.NatIP = nil
			if v.Halting.IsZero() || c.networks.AddressOf(held.External) != "" {
				access.NatIP = &held.External
			}
		}
		for j, alias := range nic.AliasIpRanges {
			// A bare netmask comes back as the range that was allotted.
			if strings.HasPrefix(alias.GetIpCidrRange(), "/") {
				alias.IpCidrRange = new(fmt.Sprintf("10.%d.%d.0%s", 16+j, v.ID%256, alias.GetIpCidrRange()))
			}
		}
		nic.NetworkIP, nic.Subnetwork = &held.Internal, link.To(network.SubnetPath(v.zone(), network.NameOf(nic)))
		values.FillText(&nic.StackType, "IPV4_ONLY")
		nic.Fingerprint = nil
		nic.Fingerprint = values.Digest(nic)
	}
}

// console is what the VM has printed since it last booted.
func (c *Controller) console(v *VM) string {
	var text strings.Builder
	say := func(at time.Time, line string) {
		if !at.IsZero() && !at.After(c.Now) {
			fmt.Fprintf(&text, "%s %s %s\n", at.UTC().Format(time.Stamp), path.Base(v.Path), line)
		}
	}
	say(v.Running, "kernel: Booting from "+path.Base(cmp.Or(c.disks.ByPath[v.Disks[0].Disk].Image, v.Disks[0].Disk)))
	say(v.Running, "systemd[1]: Reached target Network is Online.")
	say(v.Running, "google_guest_agent[412]: GCE Agent Started")
	say(v.Running, "systemd[1]: Starting app.service...")
	if v.Behaviour == image.Broken {
		say(v.Ready, "app[731]: fatal: open /etc/app/config.yaml: no such file or directory")
	} else {
		say(v.Ready, fmt.Sprintf("app[731]: listening on :%d", cmp.Or(v.Behaviour.OnlyPort(), healthcheck.HTTPPort)))
		say(v.AppFails, "kernel: Out of memory: Killed process 731 (app)")
	}
	say(v.AppFails, "systemd[1]: app.service: Failed with result 'exit-code'.")
	say(v.Halting, "systemd[1]: Reached target System Power Off.")
	return text.String()
}

func (c *Controller) getSerialPortOutput(r *rest.Call, v *VM) (any, error) {
	if status := v.status(c.Now); status == terminated || status == "STAGING" {
		return nil, apierror.NotReady(r.Path())
	}
	start, err := strconv.ParseInt(cmp.Or(r.Query.Get("start"), "0"), 10, 64)
	if err != nil {
		return nil, apierror.Invalid("start", r.Query.Get("start"), "Must be a number.")
	}
	text := c.console(v)
	end := int64(len(text))
	if start < 0 {
		start += end
	}
	start = min(max(start, 0), end)
	return &pb.SerialPortOutput{
		Kind: new("compute#serialPortOutput"), SelfLink: link.To(r.Path() + "/serialPort"),
		Contents: new(text[start:]), Start: &start, Next: &end,
	}, nil
}
