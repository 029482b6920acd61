package group

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/collect"
	"drover/internal/fleet"
	"drover/internal/plan"
	"drover/provision/kind"
	"drover/provision/rollout"
	"drover/provision/steps"
)

// A stateful disk outlives every update of its VM, so a new template reaches only the disks that are made later. Drover
// changes those that exist itself.

// keptDisks are the stateful disks of a group's VMs, by device name.
type keptDisks map[string][]*computepb.Disk

func statefulDevices(group *computepb.InstanceGroupManager) []string {
	return slices.Sorted(maps.Keys(group.GetStatefulPolicy().GetPreservedState().GetDisks()))
}

// readKeptDisks reads the disks that are stateful, or that the plan makes so.
func readKeptDisks(ctx context.Context, r *kind.Reader, group *fleet.Group, p *plan.Plan) (keptDisks, error) {
	sources, toAsk := map[plan.Link]string{}, []plan.Link{}
	becoming := collect.Minus(statefulDevices(p.Group), statefulDevices(group.Manager))
	for _, vm := range group.VMs {
		disks := map[string]*computepb.PreservedStatePreservedDisk{}
		maps.Copy(disks, vm.GetPreservedStateFromPolicy().GetDisks())
		maps.Copy(disks, vm.GetPreservedStateFromConfig().GetDisks())
		for device, disk := range disks {
			if disk.GetMode() != "READ_ONLY" && vm.GetCurrentAction() != "DELETING" {
				sources[plan.LinkOf(disk.GetSource())] = device
			}
		}
		if len(becoming) > 0 {
			toAsk = append(toAsk, vm.Link)
		}
	}
	instances, err := kind.ReadAll(ctx, toAsk, r.Cloud.Instance)
	if err != nil {
		return nil, err
	}
	for _, instance := range instances {
		for _, attached := range instance.GetDisks() {
			if slices.Contains(becoming, attached.GetDeviceName()) {
				sources[plan.LinkOf(attached.GetSource())] = attached.GetDeviceName()
			}
		}
	}
	links := slices.SortedFunc(maps.Keys(sources), func(a, b plan.Link) int { return cmp.Compare(a.String(), b.String()) })
	disks, err := kind.ReadAll(ctx, links, r.Cloud.Disk)
	kept := keptDisks{}
	for _, link := range links {
		if disk := disks[link]; disk != nil {
			kept[sources[link]] = append(kept[sources[link]], disk)
		}
	}
	return kept, err
}

// diskSetting is a setting of a template's disk that a disk which exists may differ in.
type diskSetting struct {
	// name is the disk's field, and path the template's.
	name, path string
	// of returns the value as a plan has it. An empty one is left to Google, unless the setting is a list or a map.
	of func(*computepb.Disk) string
}

var diskSettings = []diskSetting{
	{"sizeGb", "initializeParams.diskSizeGb", func(d *computepb.Disk) string { return number(d.GetSizeGb()) }},
	{"provisionedIops", "initializeParams.provisionedIops", func(d *computepb.Disk) string { return number(d.GetProvisionedIops()) }},
	{"provisionedThroughput", "initializeParams.provisionedThroughput", func(d *computepb.Disk) string { return number(d.GetProvisionedThroughput()) }},
	{"labels", "initializeParams.labels", func(d *computepb.Disk) string { return shown(steps.WithoutGoogles(d.GetLabels(), nil)) }},
	{"resourcePolicies", "initializeParams.resourcePolicies", func(d *computepb.Disk) string { return shown(policyNames(d)) }},
	{"type", "initializeParams.diskType", func(d *computepb.Disk) string { return plan.ShortName(d.GetType()) }},
	{"sourceImage", "initializeParams.sourceImage", func(d *computepb.Disk) string {
		if image := plan.LinkOf(d.GetSourceImage()); image.Family() == "" {
			return image.String()
		}
		return ""
	}},
	{"sourceSnapshot", "initializeParams.sourceSnapshot", func(d *computepb.Disk) string { return plan.LinkOf(d.GetSourceSnapshot()).String() }},
	{"diskEncryptionKey", "diskEncryptionKey.kmsKeyName", func(d *computepb.Disk) string {
		key, _, _ := strings.Cut(d.GetDiskEncryptionKey().GetKmsKeyName(), "/cryptoKeyVersions/")
		return key
	}},
	{"description", "initializeParams.description", (*computepb.Disk).GetDescription},
	{"replicaZones", "initializeParams.replicaZones", func(d *computepb.Disk) string {
		return shown(collect.SortedSet(collect.Map(d.GetReplicaZones(), plan.ShortName)))
	}},
	{"storagePool", "initializeParams.storagePool", func(d *computepb.Disk) string { return plan.ShortName(d.GetStoragePool()) }},
}

func number(n int64) string {
	if n == 0 {
		return ""
	}
	return strconv.FormatInt(n, 10)
}

func shown[T []string | map[string]string](values T) string {
	if len(values) == 0 {
		return ""
	}
	return string(steps.Marshal(values))
}

func policyNames(disk *computepb.Disk) []string {
	return slices.Sorted(slices.Values(collect.Map(disk.GetResourcePolicies(), plan.ShortName)))
}

// differs reports whether a disk that exists lacks the value that a template gives the setting.
func (s diskSetting) differs(want, live *computepb.Disk) bool {
	if slices.Contains([]string{"sourceImage", "sourceSnapshot", "description"}, s.name) && !memberSince(live).IsZero() { // a restore made it
		return false
	}
	return s.of(want) != s.of(live) && (s.of(want) != "" || s.name == "labels" || s.name == "resourcePolicies")
}

// obstacle says why a disk that exists cannot be given the template's value, or returns "".
func (s diskSetting) obstacle(want, live *computepb.Disk) string {
	switch {
	case s.name == "sizeGb" && want.GetSizeGb() < live.GetSizeGb():
		return "A disk cannot shrink."
	case !slices.Contains(steps.DiskLive, s.name):
		return "Google cannot change the " + s.name + " of a disk."
	default:
		return ""
	}
}

// device is a stateful disk of a template, beside the disks that exist for it.
type device struct {
	name string
	// field is where a plan describes it.
	field string
	want  *computepb.Disk
	live  []*computepb.Disk
}

func (b *builder) devicesOf(properties *computepb.InstanceProperties) (devices []device) {
	for i, name := range deviceNames(properties) {
		attached := properties.GetDisks()[i]
		if attached.InitializeParams == nil || len(b.Kept[name]) == 0 {
			continue
		}
		devices = append(devices, device{name: name, field: plan.Item("instance.disks", i), want: b.describedDisk(attached), live: b.Kept[name]})
	}
	return devices
}

// policyLinks spells a disk's schedules as links in the plan's region.
func (b *builder) policyLinks(disk *computepb.Disk) []string {
	return collect.Map(policyNames(disk), func(name string) string { return b.PolicyLink(&computepb.ResourcePolicy{Name: &name}).String() })
}

// describedDisk returns the disk that a template makes for one of its attachments.
func (b *builder) describedDisk(attached *computepb.AttachedDisk) *computepb.Disk {
	disk := b.DiskOf(attached)
	disk.ResourcePolicies, disk.GuestOsFeatures = b.policyLinks(disk), attached.GuestOsFeatures
	return disk
}

func (d device) differing(s diskSetting) []*computepb.Disk {
	return slices.DeleteFunc(slices.Clone(d.live), func(live *computepb.Disk) bool { return !s.differs(d.want, live) })
}

// keptDiskDrift compares the stateful disks with the template that describes them.
func (b *builder) keptDiskDrift(properties *computepb.InstanceProperties) (drift steps.Drift) {
	for _, d := range b.devicesOf(properties) {
		d.live = slices.DeleteFunc(slices.Clone(d.live), b.statesDisk) // the template did not make those
		for _, s := range diskSettings {
			differing := d.differing(s)
			if len(differing) == 0 {
				continue
			}
			// One that can be restored is shown, if there is any.
			first := differing[max(0, slices.IndexFunc(differing, func(live *computepb.Disk) bool { return s.obstacle(d.want, live) == "" }))]
			change := plan.Change{Field: d.field + "." + s.path, Old: s.of(d.want), New: s.of(first)}
			one := drift.Add(steps.Difference{Change: change, NoSetting: true, Unrestorable: s.obstacle(d.want, first),
				Keep: func(p *plan.Plan) { _ = p.Set(change.Field, change.New) }, Record: func(*steps.Input, bool) {}}) // it is a plan's spelling
			if b.Plan.Instance == nil {
				one.Unkeepable = "The plan names its template, and cannot edit it."
			} else if slices.ContainsFunc(d.live, func(live *computepb.Disk) bool { return s.of(live) != change.New }) {
				one.Unkeepable = "The disks differ from one another, and a plan has one value for all."
			}
		}
	}
	return drift
}

// changeKeptDisks gives the stateful disks the settings that the plan has changed or is to restore, and warns of those
// that cannot reach them. It reports whether that takes any step.
func (c *change) changeKeptDisks() bool {
	after, before := c.Ends(), c.Last
	for _, d := range c.devicesOf(c.properties()[c.Template()]) {
		earlier := c.earlier(d.name)
		restored := func(s diskSetting) bool { return slices.Contains(c.Restores, d.field+"."+s.path) }
		changed := slices.DeleteFunc(slices.Clone(diskSettings), func(s diskSetting) bool {
			return !restored(s) && !slices.ContainsFunc(earlier, func(was *computepb.Disk) bool { return s.of(was) != s.of(d.want) })
		})
		for _, s := range changed {
			c.warnIfOutOfReach(d, s)
		}
		c.warnOfUncompared(d, earlier)
		for _, live := range d.live {
			held := proto.CloneOf(d.want)
			for _, s := range changed {
				from := proto.CloneOf(live)
				if !restored(s) {
					dropOthers(from, append(earlier, d.want))
				}
				from.Labels, from.ResourcePolicies = steps.WithoutGoogles(from.Labels, nil), c.policyLinks(from)
				steps.CopyFields(held, from, s.name)
			}
			e := steps.EditFrom(c.Builder, plan.LinkOf(live.GetSelfLink()), held, d.want, after...)
			steps.ChangeDisk(&e, live)
			if e.Last != 0 {
				c.Last, after = e.Last, []int{e.Last}
			}
		}
	}
	return c.Last != before
}

// earlier returns a device as the group's last template and the plan's last revision describe it. The two differ after
// a job that ended half way.
func (c *change) earlier(name string) (disks []*computepb.Disk) {
	templates := []plan.Link{c.previousTemplate()}
	for _, version := range rollout.Versions(c.Held) {
		templates = append(templates, version.Template)
	}
	for _, template := range templates {
		for _, d := range c.devicesOf(c.properties()[template]) {
			if d.name == name {
				disks = append(disks, d.want)
			}
		}
	}
	return disks
}

// dropOthers takes from a disk the labels and schedules that no template has, so that they stay as others set them.
func dropOthers(disk *computepb.Disk, templates []*computepb.Disk) {
	maps.DeleteFunc(disk.Labels, func(key, _ string) bool {
		return !slices.ContainsFunc(templates, func(own *computepb.Disk) bool { _, has := own.Labels[key]; return has })
	})
	disk.ResourcePolicies = slices.DeleteFunc(disk.ResourcePolicies, func(policy string) bool {
		return !slices.ContainsFunc(templates, func(own *computepb.Disk) bool { return slices.Contains(policyNames(own), plan.ShortName(policy)) })
	})
}

func (c *change) warnIfOutOfReach(d device, s diskSetting) {
	stuck := slices.DeleteFunc(d.differing(s), func(live *computepb.Disk) bool { return s.obstacle(d.want, live) == "" })
	if len(stuck) > 0 {
		c.Warn("apply.stateful-disk-stays", d.field+"."+s.path, "%s Disk %s is stateful, so it stays at %s on %s. Only new members get %s, and the difference shows as drift.",
			s.obstacle(d.want, stuck[0]), d.name, cmp.Or(plan.ShortName(s.of(stuck[0])), "none"), plan.Count(len(stuck), "VM"), plan.ShortName(s.of(d.want)))
	}
}

// warnOfUncompared names the edits of a device that will not show as drift, and do not reach its disks either: of a field
// that cannot be compared, or that the plan now leaves to Google.
func (c *change) warnOfUncompared(d device, earlier []*computepb.Disk) {
	var stuck []string
	for _, was := range earlier {
		for _, name := range collect.Minus(steps.ChangedFields(was, d.want), steps.DiskLive) {
			s, compared := collect.Find(diskSettings, func(s diskSetting) bool { return s.name == name })
			lacks := func(live *computepb.Disk) bool {
				if compared {
					return s.of(d.want) == "" && (s.of(was) == "" || s.of(live) == s.of(was))
				}
				return plan.States(d.want, name) && !steps.AlreadySo(name, live, was, d.want)
			}
			if slices.ContainsFunc(d.live, lacks) {
				stuck = append(stuck, strings.Replace(name, "params", "resourceManagerTags", 1))
			}
		}
	}
	if len(stuck) > 0 {
		c.Warn("apply.stateful-disk-stays", d.field, "Disk %s is stateful, so only new members get the change of its %s.", d.name, plan.Each(collect.SortedSet(stuck)))
	}
}

// sparedPolicies lists the schedules of the stateful disks that outlive the group.
func (b *builder) sparedPolicies() (spared []plan.Link) {
	if len(b.Kept) == 0 {
		return nil
	}
	for _, vm := range b.Group.VMs {
		for _, held := range b.holdings(vm) {
			for _, disk := range b.Kept[held.Key] {
				if held.Section == plan.StateDisks && !held.perishes && disk.GetName() == held.name {
					spared = append(spared, steps.LinksOf(disk.GetResourcePolicies())...)
				}
			}
		}
	}
	return spared
}
