// Package cost estimates what a plan costs a month at Google's list prices, before discounts, licences and traffic.
//
// Prices are those of Cloud Billing's catalogue, or else the built-in ones of the same region. One that both lack is
// unknown, never 0, and a total that leaves something out says so.
package cost

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/plan"
	"drover/internal/plan/catalog"
	"drover/internal/plan/prices"
)

// Item is one line of a bill.
type Item struct {
	Label string
	// Price is for a month: of each VM, or of the whole plan if Shared.
	Price  Price
	Shared bool
	// disk tells the disk whose capacity the item is, if it is one, from the plan's others.
	disk string
}

// Bill is the estimate of one plan.
type Bill struct {
	Items []Item
	// Least and Most are the numbers of VMs, which differ under an autoscaler.
	Least, Most int
	Region      string
	// Remarks say what the estimate has had to assume.
	Remarks []string
	// catalogue is nil if it had not been read.
	catalogue *prices.List
}

// Estimate prices a resolved plan. Facts give the prices, the sizes of images and a template that the plan only names;
// they may be nil. A template is priced as one VM.
func Estimate(resolved *plan.Plan, facts *plan.Facts) Bill {
	vm := resolved.Properties(facts)
	spot := vm.GetScheduling().GetPreemptible() || vm.GetScheduling().GetProvisioningModel() == "SPOT"
	e := estimator{
		Bill:  Bill{Region: resolved.Region(), catalogue: facts.PriceList()},
		plan:  resolved,
		facts: facts, machine: facts.Machine(vm.GetMachineType()),
	}
	e.rates = rates{e.catalogue, e.Region, spot}
	e.preferredMachine()
	e.Least, e.Most = resolved.Size()
	e.compute(vm)
	e.disks(vm)
	e.network(vm)
	if resolved.Group.GetTargetStoppedSize()+resolved.Group.GetTargetSuspendedSize() > 0 {
		e.Items = append(e.Items, Item{Label: "Stopped and suspended VMs", Shared: true})
	}
	return e.Bill
}

type estimator struct {
	Bill
	plan    *plan.Plan
	facts   *plan.Facts
	machine catalog.Machine
	rates   rates
}

func (e *estimator) add(price Price, format string, args ...any) {
	e.Items = append(e.Items, Item{Label: fmt.Sprintf(format, args...), Price: price})
}

// preferredMachine takes the first choice of a group whose machine types replace its template's.
func (e *estimator) preferredMachine() {
	types := plan.SelectedMachines(e.plan.Group)
	if len(types) > 0 {
		e.machine = e.facts.Machine(types[0])
	}
	if len(types) > 1 {
		e.Remarks = append(e.Remarks, "The group may use several machine types, and every VM is priced as "+e.machine.Name+".")
	}
}

func (e *estimator) compute(vm *computepb.InstanceProperties) {
	label := cmp.Or(e.machine.Name, "Machine")
	if e.rates.spot {
		label += ", Spot"
	}
	e.add(Machine(e.catalogue, &e.machine, e.Region, e.rates.spot), "%s", label)
	for _, gpu := range vm.GetGuestAccelerators() {
		if model, count := plan.ShortName(gpu.GetAcceleratorType()), gpu.GetAcceleratorCount(); model != e.machine.GPU {
			e.add(e.rates.find(prices.GPU, model).times(float64(count)*HoursPerMonth), "%d × %s", count, model)
		}
	}
	if technology := plan.Confidential(vm); technology != "" {
		surcharge := e.rates.orBuiltIn(func(r rates) Price { return r.surcharge(technology, &e.machine) })
		e.add(surcharge, "Confidential computing, %s", plan.TechnologyName(technology))
	}
}

func (e *estimator) disks(vm *computepb.InstanceProperties) {
	ssds := 0
	for i, disk := range vm.GetDisks() {
		made, role := disk.GetInitializeParams(), "Disk"
		if disk.GetBoot() {
			role = "Boot disk"
		}
		switch {
		case plan.IsLocalSSD(disk):
			ssds++
		case made != nil:
			items := e.disk(strings.TrimSpace(role+" "+disk.GetDeviceName()), plan.NewDisk(disk), false)
			items[0].disk = plan.DeviceName(disk.GetDeviceName(), i)
			e.Items = append(e.Items, items...)
		}
	}
	if ssds > 0 && e.machine.SSDs == 0 {
		perGB := e.rates.orBuiltIn(func(r rates) Price { return r.localSSD(&e.machine) })
		e.add(perGB.times(float64(ssds*catalog.LocalSSDGB)), "%d × local SSD, %d GB", ssds, catalog.LocalSSDGB)
	}
	for _, disk := range e.plan.Disks {
		e.Items = append(e.Items, e.disk("Disk "+disk.GetName(), disk, true)...)
	}
	if slices.ContainsFunc(e.plan.ResourcePolicies, func(p *computepb.ResourcePolicy) bool { return p.SnapshotSchedulePolicy != nil }) {
		e.Items = append(e.Items, Item{Label: "Snapshots", Shared: true})
	}
}

// What the capacity of a Hyperdisk Balanced volume includes.
const (
	includedIOPS       = 3000
	includedThroughput = 140
)

func (e *estimator) disk(name string, disk *computepb.Disk, shared bool) []Item {
	diskType, size := cmp.Or(plan.ShortName(disk.GetType()), catalog.PDStandard), e.facts.DiskSize(e.plan, disk)
	item, copies := diskType, 1.0
	switch {
	case diskType == catalog.HyperdiskHA:
		item, copies = catalog.HyperdiskBalanced, 2
	case len(disk.GetReplicaZones()) > 0:
		item = "regional-" + diskType
	}
	items := []Item{{Label: name + ", " + diskType, Shared: shared, disk: name}}
	if size > 0 {
		items[0].Label = fmt.Sprintf("%s, %d GB %s", name, size, diskType)
		items[0].Price = e.rates.onDemand().find(prices.Disk, item).times(float64(size) * copies)
	}
	// Google's defaults for Hyperdisk Balanced grow with its size, from what the capacity includes.
	byDefault := item == catalog.HyperdiskBalanced && (disk.GetProvisionedIops() == 0 || disk.GetProvisionedThroughput() == 0)
	if byDefault || strings.HasSuffix(diskType, "-extreme") || disk.GetProvisionedIops() > includedIOPS || disk.GetProvisionedThroughput() > includedThroughput {
		items = append(items, Item{Label: name + ", provisioned performance", Shared: shared})
	}
	return items
}

func (e *estimator) network(vm *computepb.InstanceProperties) {
	for _, nic := range vm.GetNetworkInterfaces() {
		if len(nic.GetAccessConfigs()) > 0 {
			e.add(e.rates.find(prices.Address, prices.AddressInUse).times(HoursPerMonth), "External IPv4 address")
		}
	}
	if vm.GetNetworkPerformanceConfig().GetTotalEgressBandwidthTier() == "TIER_1" {
		e.add(Price{}, "Tier_1 networking")
	}
}

// Total returns what the known items cost a month with the fewest and the most VMs. Both are unknown if the machine's
// price is, since the rest would mislead.
func (b Bill) Total() (least, most Price) {
	if len(b.Items) == 0 || !b.Items[0].Price.Known {
		return Price{}, Price{}
	}
	least.Known, most.Known = true, true
	for _, item := range b.Items {
		if item.Price.Known {
			low, high := b.Of(item)
			least, most = least.plus(low), most.plus(high)
		}
	}
	return least, most
}

// Of returns what one item costs a month with the fewest and the most VMs.
func (b Bill) Of(item Item) (least, most Price) {
	if item.Shared {
		return item.Price, item.Price
	}
	return item.Price.times(float64(b.Least)), item.Price.times(float64(b.Most))
}

// Unknown returns the labels of the items that have no price.
func (b Bill) Unknown() []string {
	var labels []string
	for _, item := range b.Items {
		if !item.Price.Known {
			labels = append(labels, item.Label)
		}
	}
	return labels
}

// Between writes a price, or a range if the two differ.
func Between(least, most Price) string {
	if least.String() == most.String() {
		return least.String()
	}
	return least.String() + " to " + most.String()
}

// String gives the total: "$104.20 a month", a range of the same, or "unknown".
func (b Bill) String() string {
	least, most := b.Total()
	switch {
	case !least.Known:
		return least.String()
	case len(b.Unknown()) > 0:
		return Between(least, most) + " a month, plus items of unknown price"
	default:
		return Between(least, most) + " a month"
	}
}

// sources reports which of the two lists the known items were priced from.
func (b Bill) sources() (catalogue, builtIn bool) {
	for _, item := range b.Items {
		catalogue, builtIn = catalogue || item.Price.Known && !item.Price.BuiltIn, builtIn || item.Price.BuiltIn
	}
	return catalogue, builtIn
}

// Date returns the day of the oldest price that was used, or "" if none is known.
func (b Bill) Date() string {
	switch catalogue, builtIn := b.sources(); {
	case builtIn:
		return prices.BuiltInDate
	case catalogue:
		return b.catalogue.Date
	default:
		return ""
	}
}

// Note says where the prices come from, and what they leave out.
func (b Bill) Note() string {
	const terms = ", before discounts, licences and traffic."
	var note string
	switch catalogue, builtIn := b.sources(); {
	case catalogue && builtIn:
		note = "List prices in US dollars from Cloud Billing's catalogue of " + b.catalogue.Date + " and the built-in ones of " + prices.BuiltInDate + terms
	case catalogue:
		note = "List prices in US dollars from Cloud Billing's catalogue of " + b.catalogue.Date + terms
	case builtIn:
		note = "Built-in list prices in US dollars of " + prices.BuiltInDate + terms
	case b.Region == "":
		note = "Prices depend on the region."
	case b.catalogue == nil:
		note = "Drover has no built-in prices for this in " + b.Region + ", and has not read Cloud Billing's catalogue."
	default:
		note = "Drover finds no prices for this in " + b.Region + "."
	}
	return strings.Join(append([]string{note}, b.Remarks...), " ")
}

// Difference says what a change does to the monthly total: "+$12.00 a month", a range of the same, "no change" or
// "unknown".
func Difference(older, newer Bill) string {
	oldLeast, oldMost := older.lessUnpricedIn(newer).Total()
	newLeast, newMost := newer.lessUnpricedIn(older).Total()
	if !oldLeast.Known || !newLeast.Known {
		return Price{}.String()
	}
	low, high := signed(newLeast.USD-oldLeast.USD), signed(newMost.USD-oldMost.USD)
	text := low + " to " + high + " a month"
	switch {
	case low == high && low == signed(0):
		text = "no change"
	case low == high:
		text = low + " a month"
	}
	if !slices.Equal(older.Unknown(), newer.Unknown()) || len(newer.Unknown()) > 0 && (older.Least != newer.Least || older.Most != newer.Most) {
		text += ", apart from items of unknown price"
	}
	return text
}

// lessUnpricedIn leaves out the disks whose price another bill does not know, which would pass for added or removed.
func (b Bill) lessUnpricedIn(other Bill) Bill {
	b.Items = slices.DeleteFunc(slices.Clone(b.Items), func(item Item) bool {
		return item.disk != "" && slices.ContainsFunc(other.Items, func(twin Item) bool { return twin.disk == item.disk && !twin.Price.Known })
	})
	return b
}

func signed(usd float64) string {
	switch {
	case math.Abs(usd) < 0.005:
		return Dollars(0)
	case usd > 0:
		return "+" + Dollars(usd)
	default:
		return Dollars(usd)
	}
}
