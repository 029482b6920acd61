package sandbox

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
	"google.golang.org/protobuf/reflect/protoreflect"
)

// ownSettings are what only a VM outside a managed group has.
type ownSettings struct {
	Fields   *pb.Instance // those that a template cannot hold
	Bindings []*pb.Binding
	Edits    int // of the IAM policy
}

// copyShared copies the fields that two kinds of message have in common.
func copyShared(from, to proto.Message) {
	target := to.ProtoReflect()
	proto.Clone(from).ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		if twin := target.Descriptor().Fields().ByName(field.Name()); twin != nil {
			target.Set(twin, value)
		}
		return true
	})
}

func (c *Cloud) showInstance(v *vm) *pb.Instance {
	out, scope := &pb.Instance{}, scopeOf(v.Path)
	if v.Own != nil {
		out = proto.CloneOf(v.Own.Fields)
	}
	copyShared(c.properties(v), out)
	out.Kind, out.Id, out.Name, out.SelfLink = new("compute#instance"), &v.ID, new(path.Base(v.Path)), link(v.Path)
	out.Zone, out.CreationTimestamp, out.Status = link(scope), stamp(v.Created), new(v.status(c.Now))
	out.CpuPlatform = new(cpuPlatform(out))
	out.MachineType = link(join(scope, "machineTypes", out.GetMachineType()))
	out.StartRestricted = new(false)
	fill(&out.DeletionProtection, false)
	if !c.Now.Before(v.Running) {
		out.LastStartTimestamp = stamp(v.Running)
	}
	if out.GetStatus() == terminated {
		out.LastStopTimestamp = stamp(v.Halted)
	}
	for _, a := range out.GuestAccelerators {
		a.AcceleratorType = link(join(scope, "acceleratorTypes", a.GetAcceleratorType()))
	}
	out.ResourcePolicies = policyLinks(scope, out.ResourcePolicies)
	for _, account := range out.ServiceAccounts {
		if account.GetEmail() == "default" {
			account.Email = new(defaultServiceAccount)
		}
	}
	if v.Group != "" {
		out.Metadata.Items = append(out.Metadata.Items,
			&pb.Items{Key: new("instance-template"), Value: new(join("projects", ProjectNumber, c.Shapes[v.Shape].Template))},
			&pb.Items{Key: new("created-by"), Value: new(join("projects", ProjectNumber, v.Group))})
	}
	c.showAttachments(v, out)
	c.showInterfaces(v, out)
	if out.Tags == nil {
		out.Tags = &pb.Tags{}
	}
	out.Tags.Fingerprint, out.LabelFingerprint = fingerprint(out.Tags.Items), fingerprint(out.Labels)
	out.Fingerprint = digest(out)
	return out
}

func cpuPlatform(vm *pb.Instance) string {
	family := seriesOf(vm.GetMachineType())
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

func (c *Cloud) showAttachments(v *vm, out *pb.Instance) {
	for i, attached := range out.Disks {
		attached.InitializeParams, attached.Index = nil, new(int32(i))
		fill(&attached.Boot, false)
		fill(&attached.AutoDelete, false)
		fillText(&attached.Interface, "SCSI")
		attached.DiskSizeGb = new(diskTypes["local-ssd"].usualGB)
		if d := c.Disks[v.disk(attached.GetDeviceName())]; d != nil {
			attached.Source, attached.DiskSizeGb = link(d.Path), &d.SizeGB
			attached.GuestOsFeatures, attached.Architecture = showFeatures(d.Features), optional(d.Architecture)
		}
	}
	if slices.Contains(c.Disks[v.Disks[0].Disk].Features, "UEFI_COMPATIBLE") {
		shielded := cmp.Or(out.ShieldedInstanceConfig, &pb.ShieldedInstanceConfig{})
		fill(&shielded.EnableSecureBoot, false)
		fill(&shielded.EnableVtpm, true)
		fill(&shielded.EnableIntegrityMonitoring, true)
		out.ShieldedInstanceConfig = shielded
		out.ShieldedInstanceIntegrityPolicy = &pb.ShieldedInstanceIntegrityPolicy{UpdateAutoLearnPolicy: new(true)}
	}
}

func (c *Cloud) showInterfaces(v *vm, out *pb.Instance) {
	for i, nic := range out.NetworkInterfaces {
		held := v.NICs[i]
		for _, access := range nic.AccessConfigs {
			if access.NatIP = nil; v.Halting.IsZero() || c.reservation(held.External) != "" {
				access.NatIP = &held.External
			}
		}
		for j, alias := range nic.AliasIpRanges {
			// A bare netmask comes back as the range that was allotted.
			if strings.HasPrefix(alias.GetIpCidrRange(), "/") {
				alias.IpCidrRange = new(fmt.Sprintf("10.%d.%d.0%s", 16+j, v.ID%256, alias.GetIpCidrRange()))
			}
		}
		nic.NetworkIP, nic.Subnetwork = &held.Internal, link(subnetPath(v.zone(), networkOf(nic)))
		fillText(&nic.StackType, "IPV4_ONLY")
		nic.Fingerprint = nil
		nic.Fingerprint = digest(nic)
	}
}

// console is what the VM has printed since it last booted.
func (c *Cloud) console(v *vm) string {
	var text strings.Builder
	say := func(at time.Time, line string) {
		if !at.IsZero() && !at.After(c.Now) {
			fmt.Fprintf(&text, "%s %s %s\n", at.UTC().Format(time.Stamp), path.Base(v.Path), line)
		}
	}
	say(v.Running, "kernel: Booting from "+path.Base(cmp.Or(c.Disks[v.Disks[0].Disk].Image, v.Disks[0].Disk)))
	say(v.Running, "systemd[1]: Reached target Network is Online.")
	say(v.Running, "google_guest_agent[412]: GCE Agent Started")
	say(v.Running, "systemd[1]: Starting app.service...")
	if v.Behaviour == Broken {
		say(v.Ready, "app[731]: fatal: open /etc/app/config.yaml: no such file or directory")
	} else {
		say(v.Ready, fmt.Sprintf("app[731]: listening on :%d", cmp.Or(v.Behaviour.onlyPort(), httpPort)))
		say(v.Sickened, "kernel: Out of memory: Killed process 731 (app)")
	}
	say(v.Sickened, "systemd[1]: app.service: Failed with result 'exit-code'.")
	say(v.Halting, "systemd[1]: Reached target System Power Off.")
	return text.String()
}

func (c *Cloud) getSerialPortOutput(r *call) (any, error) {
	v := c.VMs[r.path()]
	if v == nil {
		return nil, notFound(r.path())
	}
	if status := v.status(c.Now); status == terminated || status == "STAGING" {
		return nil, notReady(r.path())
	}
	start, err := strconv.ParseInt(cmp.Or(r.Query.Get("start"), "0"), 10, 64)
	if err != nil {
		return nil, invalid("start", r.Query.Get("start"), "Must be a number.")
	}
	text := c.console(v)
	end := int64(len(text))
	if start < 0 {
		start += end
	}
	start = min(max(start, 0), end)
	return &pb.SerialPortOutput{
		Kind: new("compute#serialPortOutput"), SelfLink: link(r.path() + "/serialPort"),
		Contents: new(text[start:]), Start: &start, Next: &end,
	}, nil
}
