package views

import (
	"cmp"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"drover/internal/fleet"
	"drover/internal/health"
	"drover/internal/job"
	"drover/internal/plan"
)

// mostMarks is the largest group that gets a mark for each VM. A larger one gets bars.
const mostMarks = 200

// Condition is a state as shape, colour and word.
type Condition struct {
	Tone Tone
	Word string
}

// toneOrder is the order of the parts of a bar and of a legend.
var toneOrder = []Tone{OK, Busy, Warn, Bad, Idle}

// ConditionOf sums up a VM. Troubled says that the diagnosis names it.
func ConditionOf(vm fleet.VM, troubled bool) Condition {
	switch {
	case vm.Report.State == health.Running:
		return Condition{OK, "Running"}
	case vm.Serving():
		return Condition{OK, "Serving"}
	case !vm.Idle() && !vm.Running() && (troubled || len(vm.Failures()) > 0) && vm.UnwellSince.IsZero():
		return Condition{Bad, "Failing"}
	case vm.Report.State == health.Unhealthy, vm.Running() && troubled && !vm.Leaving() && vm.Health() != "" && vm.Health() != "UNKNOWN":
		return Condition{Warn, "Unhealthy"}
	case !vm.Idle():
		return Condition{Busy, Word(strings.TrimSuffix(vm.GetCurrentAction(), "_WITHOUT_RETRIES"))}
	case vm.Running():
		return Condition{Busy, "Health unknown"}
	case vm.Standby():
		return Condition{Idle, "Standby"}
	default:
		return Condition{Warn, "Stopped"}
	}
}

// Conditions returns the condition of each of a group's VMs, in their order.
func Conditions(group *fleet.Group) []Condition {
	troubled := map[string]bool{}
	for _, problem := range group.Trouble {
		for _, vm := range problem.VMs {
			troubled[vm.Name] = true
		}
	}
	conditions := make([]Condition, len(group.VMs))
	for i, vm := range group.VMs {
		conditions[i] = ConditionOf(vm, troubled[vm.Link.Name])
	}
	return conditions
}

// Word puts one of Google's constants in sentence case: "TIMEOUT" becomes "Timeout".
func Word(constant string) string {
	if constant == "" {
		return ""
	}
	return constant[:1] + strings.ToLower(strings.ReplaceAll(constant[1:], "_", " "))
}

// Share is so many VMs in one condition.
type Share struct {
	Condition
	VMs int
}

// SharesOf counts conditions, the healthiest first.
func SharesOf(conditions []Condition) []Share {
	var shares []Share
	for _, condition := range conditions {
		i := slices.IndexFunc(shares, func(s Share) bool { return s.Condition == condition })
		if i < 0 {
			i, shares = len(shares), append(shares, Share{Condition: condition})
		}
		shares[i].VMs++
	}
	slices.SortFunc(shares, func(a, b Share) int {
		return cmp.Or(slices.Index(toneOrder, a.Tone)-slices.Index(toneOrder, b.Tone), strings.Compare(a.Word, b.Word))
	})
	return shares
}

// vmGrid is a group's VMs by version and zone.
type vmGrid struct {
	zones  []string
	rows   []gridRow
	legend []Share
	// fullest is the most VMs in any cell.
	fullest int
	bars    bool
}

type gridRow struct {
	// version is zero for the VMs that are leaving, which Google gives none.
	version job.Version
	// age is "Old" or "New" while the group has two versions.
	age   string
	cells []gridCell
	vms   int
}

type gridCell struct {
	names      []string
	conditions []Condition
}

func gridOf(group *fleet.Group, versions []job.Version) vmGrid {
	conditions := Conditions(group)
	grid := vmGrid{zones: group.Zones(), legend: SharesOf(conditions), bars: len(group.VMs) > mostMarks}
	if len(versions) == 0 {
		versions = group.Versions()
	}
	versions = slices.Compact(slices.Clone(versions))
	ages := map[job.Version]string{}
	if len(versions) == 2 {
		ages[versions[0]], ages[versions[1]] = "Old", "New"
	}
	for _, vm := range group.VMs {
		if !slices.Contains(grid.zones, vm.Link.Location) {
			grid.zones = append(grid.zones, vm.Link.Location)
		}
		if version := vm.Intended(); version == (job.Version{}) && !slices.Contains(versions, version) {
			versions = append(versions, version)
		} else if !slices.Contains(versions, version) {
			versions = slices.Insert(versions, 0, version) // one that the group no longer names is older than those it does
		}
	}
	for _, version := range versions {
		grid.rows = append(grid.rows, gridRow{version: version, age: ages[version], cells: make([]gridCell, len(grid.zones))})
	}
	for i, vm := range group.VMs {
		row := &grid.rows[slices.Index(versions, vm.Intended())]
		cell := &row.cells[slices.Index(grid.zones, vm.Link.Location)]
		cell.names, cell.conditions = append(cell.names, vm.Link.Name), append(cell.conditions, conditions[i])
		row.vms++
		grid.fullest = max(grid.fullest, len(cell.names))
	}
	return grid
}

// SharesText spells shares out: "5 serving, 1 verifying".
func SharesText(shares []Share) string {
	if len(shares) == 0 {
		return "no VMs"
	}
	parts := make([]string, len(shares))
	for i, share := range shares {
		parts[i] = strconv.Itoa(share.VMs) + " " + strings.ToLower(share.Word)
	}
	return strings.Join(parts, ", ")
}

// segment is a part of a bar, in hundredths of its width.
type segment struct {
	tone     Tone
	x, width float64
}

func segmentsOf(shares []Share, whole int) []segment {
	total := 0
	for _, share := range shares {
		total += share.VMs
	}
	var segments []segment
	// One failing VM in a thousand must still be seen, so the others give way to it.
	const least = 2.0
	unit, x := (100-least*float64(len(shares)))/float64(max(whole, total, 1)), 0.0
	for _, share := range shares {
		width := least + unit*float64(share.VMs)
		segments, x = append(segments, segment{share.Tone, x, width}), x+width
	}
	return segments
}

// VMURL returns the address of the page of one of a group's VMs.
func VMURL(group plan.Link, name string) string {
	return LiveURL(group) + "/vms/" + url.PathEscape(name)
}
