package plan

import (
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/plan/catalog"
)

// Resolve returns a copy of a plan as it is sent to Google: names in the form that each field wants, what follows from
// the user's choices filled in, and image families pinned. It changes no stated value, and resolving its result changes
// nothing. Without facts, families stay as they are.
func Resolve(stated *Plan, facts *Facts) (*Plan, []Derivation) {
	r := resolver{Plan: stated.Clone(), facts: facts}
	if r.Instance != nil {
		r.deriveInstance()
		r.expandInstance()
	}
	switch r.Kind {
	case KindGroup:
		r.deriveGroup()
		r.expandGroup()
		r.resolveMembers()
		r.deriveRollout()
	case KindVM:
		r.deriveInstanceGroup()
	case KindNodePool:
		r.derivePool()
	case KindTemplate: // it has only its VM settings
	}
	r.expandDisks()
	return r.Plan, r.derived
}

type resolver struct {
	*Plan
	facts   *Facts
	derived []Derivation
}

func (r *resolver) note(path, value, reason string) {
	r.derived = append(r.derived, Derivation{Field: path, Value: value, Reason: reason})
}

// derive sets a field that the user left out.
func derive[T any](r *resolver, path string, field **T, value T, reason string) {
	if *field == nil {
		*field = &value
		r.note(path, fmt.Sprint(value), reason)
	}
}

// ensure returns a message, making it if it is absent.
func ensure[T any](field **T) *T {
	if *field == nil {
		*field = new(T)
	}
	return *field
}

// TechnologyName spells a confidential computing technology for people.
func TechnologyName(technology string) string { return strings.ReplaceAll(technology, "_", "-") }

// MustTerminate says why a VM cannot be moved to another host while it runs, or returns "" if it can.
func MustTerminate(vm *computepb.InstanceProperties, m *catalog.Machine) string {
	technology, scheduling := Confidential(vm), vm.GetScheduling()
	model := scheduling.GetProvisioningModel()
	switch {
	case model == "SPOT" || scheduling.GetPreemptible():
		return "A Spot VM cannot live-migrate."
	case model == "FLEX_START":
		return "A Flex-start VM cannot live-migrate."
	case len(vm.GetGuestAccelerators()) > 0 || m.GPUs > 0:
		return "A VM with a GPU cannot live-migrate."
	case technology == catalog.SEVSNP || technology == catalog.TDX:
		return "A VM with " + TechnologyName(technology) + " cannot live-migrate."
	case m.Runs(technology) != nil && !m.Runs(technology).Migrates:
		return "A VM with SEV on " + m.Title() + " cannot live-migrate."
	case m.Migrates == catalog.No:
		return "The machine type " + m.Name + " cannot live-migrate."
	default:
		return ""
	}
}

func (r *resolver) deriveInstance() {
	m := r.facts.Machine(bareName(r.Instance.GetMachineType()))
	r.deriveScheduling(&m)
	for i, disk := range r.Instance.Disks {
		r.deriveDisk(Item("instance.disks", i), disk, &m)
	}
	for i, disk := range r.Disks {
		if suits := m.DiskType(Confidential(r.Instance)); suits != "" && !slices.Contains(m.Disks, catalog.PDStandard) {
			derive(r, Item("disks", i)+".type", &disk.Type, suits, m.Title()+" takes this type of disk.")
		}
	}
	for i, nic := range r.Instance.NetworkInterfaces {
		r.deriveInterface(Item("instance.networkInterfaces", i), nic, &m)
	}
	if r.ServiceAccount != nil && len(r.Instance.ServiceAccounts) == 0 {
		r.Instance.ServiceAccounts = []*computepb.ServiceAccount{{}}
	}
	for i, account := range r.Instance.ServiceAccounts {
		path := Item("instance.serviceAccounts", i)
		if r.ServiceAccount == nil {
			derive(r, path+".email", &account.Email, "default", "Scopes need an account, and this is the project's own.")
			continue
		}
		derive(r, path+".email", &account.Email, r.AccountEmail(), "This is the account that the plan creates.")
		if len(account.Scopes) == 0 && account.GetEmail() == r.AccountEmail() {
			account.Scopes = []string{"cloud-platform"}
			r.note(path+".scopes", "cloud-platform", rolesDecide)
		}
	}
}

const rolesDecide = "With this scope, the account's roles alone decide what it may do."

func (r *resolver) deriveScheduling(m *catalog.Machine) {
	const path = "instance.scheduling."
	vm, technology := r.Instance, Confidential(r.Instance)
	if vm.GetScheduling().GetProvisioningModel() == "SPOT" {
		derive(r, path+"preemptible", &vm.Scheduling.Preemptible, true, "A Spot VM is preemptible.")
	}
	if vm.GetScheduling().GetPreemptible() {
		derive(r, path+"automaticRestart", &vm.Scheduling.AutomaticRestart, false, "A Spot VM cannot restart by itself.")
	}
	reason := MustTerminate(vm, m)
	if reason == "" && technology != "" {
		reason = "A VM with SEV live-migrates only with some images and CPUs."
	}
	if reason != "" {
		derive(r, path+"onHostMaintenance", &ensure(&vm.Scheduling).OnHostMaintenance, "TERMINATE", reason)
	}
	terms, migrates := m.Runs(technology), vm.GetScheduling().GetOnHostMaintenance() == "MIGRATE"
	// A sole-tenant VM has its node's CPU, and may not ask for one.
	if terms != nil && len(m.Platforms) > 1 && len(vm.GetScheduling().GetNodeAffinities()) == 0 &&
		(technology == catalog.SEVSNP || technology == catalog.SEV && migrates) {
		derive(r, "instance.minCpuPlatform", &vm.MinCpuPlatform, terms.Platform, TechnologyName(technology)+" needs this CPU here.")
	}
}

func (r *resolver) deriveDisk(path string, disk *computepb.AttachedDisk, m *catalog.Machine) {
	if IsLocalSSD(disk) {
		made := ensure(&disk.InitializeParams)
		derive(r, path+".type", &disk.Type, "SCRATCH", "A local SSD is a scratch disk.")
		derive(r, path+".initializeParams.diskType", &made.DiskType, catalog.LocalSSD, "A scratch disk is a local SSD.")
		derive(r, path+".interface", &disk.Interface, "NVME", "NVMe is the faster interface, and every series has it.")
		derive(r, path+".autoDelete", &disk.AutoDelete, true, "A local SSD ends with its VM.")
		if m.SSDs == 0 || m.SSDGB == catalog.LocalSSDGB {
			derive(r, path+".initializeParams.diskSizeGb", &made.DiskSizeGb, catalog.LocalSSDGB, "A local SSD has this fixed size.")
		}
		return
	}
	// Where the series takes Google's default type, the choice is left to Google.
	if suits := m.DiskType(Confidential(r.Instance)); disk.InitializeParams != nil && suits != "" && !slices.Contains(m.Disks, catalog.PDStandard) {
		derive(r, path+".initializeParams.diskType", &disk.InitializeParams.DiskType, suits, m.Title()+" takes this type of disk.")
	}
}

func (r *resolver) deriveInterface(path string, nic *computepb.NetworkInterface, m *catalog.Machine) {
	if r.Instance.GetNetworkPerformanceConfig().GetTotalEgressBandwidthTier() == "TIER_1" && !m.Metal {
		derive(r, path+".nicType", &nic.NicType, "GVNIC", "Tier_1 networking needs gVNIC.")
	}
	for i, access := range nic.AccessConfigs {
		derive(r, Item(path+".accessConfigs", i)+".type", &access.Type, "ONE_TO_ONE_NAT", "An external IPv4 address has this type.")
	}
	for i, access := range nic.Ipv6AccessConfigs {
		derive(r, Item(path+".ipv6AccessConfigs", i)+".type", &access.Type, "DIRECT_IPV6", "An external IPv6 address has this type.")
		derive(r, path+".stackType", &nic.StackType, "IPV4_IPV6", "An external IPv6 address needs IPv6 on the interface.")
	}
}

func (r *resolver) deriveInstanceGroup() {
	group := r.InstanceGroup
	if group == nil {
		return
	}
	derive(r, "instanceGroup.name", &group.Name, r.Name, "The group is named after its VM.")
	if nics := r.Instance.GetNetworkInterfaces(); len(nics) > 0 && nics[0].GetNetwork() != "" {
		derive(r, "instanceGroup.network", &group.Network, nics[0].GetNetwork(), "The group is on its VM's network.")
	}
	rewrite(group.Network, r.linkTo("", Networks))
	rewrite(group.Subnetwork, r.linkTo(r.Region(), Subnetworks))
}
