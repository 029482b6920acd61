package fleet

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"
	"google.golang.org/protobuf/proto"

	"drover/internal/plan"
	pricing "drover/internal/plan/cost"
)

// billedPart is what a VM's price depends on, or "" if that is not known. Every group keeps one, so it is encoded, which
// takes a tenth of the memory.
type billedPart string

func billedPartOf(vm *computepb.InstanceProperties) billedPart {
	if vm == nil {
		return ""
	}
	encoded, _ := proto.Marshal(&computepb.InstanceProperties{ // what has been decoded can be encoded
		MachineType: vm.MachineType, Scheduling: vm.Scheduling, GuestAccelerators: vm.GuestAccelerators, Disks: vm.Disks,
		ConfidentialInstanceConfig: vm.ConfidentialInstanceConfig, NetworkInterfaces: vm.NetworkInterfaces, NetworkPerformanceConfig: vm.NetworkPerformanceConfig,
	})
	return billedPart(encoded)
}

// outline returns as much of a plan as it takes to price the group at its present size.
func (g *Group) outline() *plan.Plan {
	outline := &plan.Plan{Kind: plan.KindOf(g.Link.Collection), Project: g.Link.Project, Location: g.Link.Location, Group: g.Manager}
	if g.Shape.billed != "" {
		outline.Instance = &computepb.InstanceProperties{}
		_ = proto.Unmarshal([]byte(g.Shape.billed), outline.Instance) // billedPartOf has encoded it
	}
	return outline
}

// billBasis is all that a bill follows from.
type billBasis struct {
	manager *computepb.InstanceGroupManager
	vm      billedPart
	facts   *plan.Facts
}

// estimate brings the bill up to date.
func (g *Group) estimate() {
	basis := billBasis{g.Manager, g.Shape.billed, g.pricing}
	if basis == g.billedBy {
		return
	}
	g.Bill, g.billedBy = pricing.Estimate(g.outline(), g.pricing), basis
	if g.standby() > 0 {
		g.Bill.Items = append(g.Bill.Items, pricing.Item{Label: "Stopped and suspended VMs", Shared: true})
	}
	if len(g.Manager.GetVersions()) > 1 {
		g.Bill.Remarks = append(g.Bill.Remarks, "The group runs two templates, and every VM is priced as the newer one.")
	}
}

// sizingImages returns the images of those disks that state no size.
func (g *Group) sizingImages() (links []plan.Link) {
	outline := g.outline()
	for _, disk := range outline.Instance.GetDisks() {
		made := disk.GetInitializeParams()
		if made.GetSourceImage() == "" || made.GetDiskSizeGb() > 0 || disk.GetDiskSizeGb() > 0 {
			continue
		}
		if link := outline.ImageLink(made.GetSourceImage()); !link.IsZero() {
			links = append(links, link)
		}
	}
	return links
}

// Monthly returns what the group costs a month at its present size.
func (g *Group) Monthly() pricing.Price {
	price, _ := g.Bill.Total()
	return price
}

// LabelMap returns Labels by key.
func (g *Group) LabelMap() map[string]string {
	labels := map[string]string{}
	for _, label := range g.Labels() {
		key, value, _ := strings.Cut(label, "=")
		labels[key] = value
	}
	return labels
}

// Total is what some groups cost together in a month.
type Total struct {
	// Name is the project or the label's value that the groups share.
	Name        string
	Groups, VMs int
	// USD leaves out the Unpriced groups, and some items of the PartlyPriced ones.
	USD                    float64
	Unpriced, PartlyPriced int
}

func (t *Total) add(g *Group) {
	price := g.Monthly()
	t.Groups, t.VMs = t.Groups+1, t.VMs+g.Bill.Least
	if !price.Known {
		t.Unpriced++
		return
	}
	t.USD += price.USD
	if len(g.Bill.Unknown()) > 0 {
		t.PartlyPriced++
	}
}

// Price is unknown if that of every group is.
func (t Total) Price() pricing.Price {
	return pricing.Price{USD: t.USD, Known: t.Groups == 0 || t.Unpriced < t.Groups}
}

// Omits says what the total leaves out, as in "2 groups of unknown price", or returns "".
func (t Total) Omits() string {
	var parts []string
	if t.Unpriced > 0 {
		parts = append(parts, plan.Count(t.Unpriced, "group"))
	}
	if t.PartlyPriced > 0 {
		parts = append(parts, "parts of "+plan.Count(t.PartlyPriced, "group"))
	}
	if len(parts) == 0 {
		return ""
	}
	return strings.Join(parts, " and ") + " of unknown price"
}

// TotalOf adds groups up.
func TotalOf(groups []*Group) (total Total) {
	for _, g := range groups {
		total.add(g)
	}
	return total
}

// totalsBy adds up the groups that share a name, and lists the dearest first.
func totalsBy(groups []*Group, nameOf func(*Group) string) []Total {
	byName := map[string]Total{}
	for _, g := range groups {
		name := nameOf(g)
		total := byName[name]
		total.Name = name
		total.add(g)
		byName[name] = total
	}
	return slices.SortedFunc(maps.Values(byName), func(a, b Total) int { return cmp.Or(cmp.Compare(b.USD, a.USD), cmp.Compare(a.Name, b.Name)) })
}

// TotalsByProject lists the dearest project first.
func TotalsByProject(groups []*Group) []Total {
	return totalsBy(groups, func(g *Group) string { return g.Link.Project })
}

// TotalsByLabel lists the dearest value of a label first. The groups that give it no value have the name "".
func TotalsByLabel(groups []*Group, key string) []Total {
	return totalsBy(groups, func(g *Group) string { return g.LabelMap()[key] })
}

// LabelKeys lists the keys of the groups' labels, the most used first.
func LabelKeys(groups []*Group) []string {
	uses := map[string]int{}
	for _, g := range groups {
		for key := range g.LabelMap() {
			uses[key]++
		}
	}
	return slices.SortedFunc(maps.Keys(uses), func(a, b string) int { return cmp.Or(uses[b]-uses[a], cmp.Compare(a, b)) })
}
