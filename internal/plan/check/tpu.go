package check

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"drover/internal/plan"
)

const topologyField = "nodePool.placementPolicy.tpuTopology"

func (c *checker) tpuMachine() {
	tpu := c.machine.TPU()
	if tpu == nil {
		return
	}
	if len(c.vm.GetGuestAccelerators()) > 0 {
		c.at(gpusField, "%s comes with its TPUs, and takes no other accelerator.", c.machine.Name).remove()
	}
	if c.migrates() {
		c.at(maintenanceField, "A VM with TPUs cannot live-migrate.").use("TERMINATE")
	}
	for _, d := range c.made {
		// A pool that states no type gets one that suits from GKE.
		if tpu.OnlyHyperdisk && strings.HasPrefix(d.kind.Name, "pd-") && c.stated.Has(c.ownField(d.typeField)) {
			c.at(d.typeField, "%s takes only Hyperdisk.", c.machine.Name).use("hyperdisk-balanced")
		}
	}
}

var topologyForm = regexp.MustCompile(`^[1-9]\d{0,2}(x[1-9]\d{0,2}){1,2}$`)

func (c *checker) tpuTopology() {
	topology, tpu := c.NodePool.GetPlacementPolicy().GetTpuTopology(), c.machine.TPU()
	sides, chips := strings.Split(topology, "x"), 1
	for _, side := range sides {
		n, _ := strconv.Atoi(side)
		chips *= n
	}
	switch {
	case topology == "":
	case tpu == nil:
		c.atIf(c.machine.Known, topologyField, "%s has no TPUs, so the pool takes no topology.", c.machine.Name).remove()
	case !topologyForm.MatchString(topology):
		c.at(topologyField, "Write the topology as 2x4 or 2x2x2.")
	case tpu.Dimensions != 0 && len(sides) != tpu.Dimensions:
		c.at(topologyField, "A topology of %s has %d numbers.", c.machine.Name, tpu.Dimensions)
	case chips <= tpu.Chips:
		c.at(topologyField, "This topology fits on one node, and a single-host TPU pool takes none.").remove()
	case tpu.Chips != 4:
		c.at(machineField, "A TPU slice over several nodes is made of machines with 4 chips each.")
	case chips%tpu.Chips != 0:
		c.at(topologyField, "%d chips do not fill whole nodes of %d.", chips, tpu.Chips)
	default:
		c.tpuSlice(topology, chips/tpu.Chips)
	}
}

// tpuSlice checks a pool that is one slice, which has all of its nodes or none.
func (c *checker) tpuSlice(topology string, nodes int) {
	const path = "nodePool.autoscaling."
	scaling, size := c.NodePool.GetAutoscaling(), int(c.NodePool.GetInitialNodeCount())
	whole := fmt.Sprintf("The topology %s is %s", topology, plan.Count(nodes, "node"))
	switch {
	case !scaling.GetEnabled():
	case scaling.GetTotalMaxNodeCount() != 0:
		c.at(path+"totalMaxNodeCount", "%s, and GKE sizes a slice by maxNodeCount, not by a total.", whole).
			fix("Use maxNodeCount", unset(path+"totalMinNodeCount"), unset(path+"totalMaxNodeCount"), set(path+"maxNodeCount", strconv.Itoa(nodes)))
	case int(scaling.GetMaxNodeCount()) != nodes:
		c.at(path+"maxNodeCount", "%s, which must be the maximum.", whole).useNumber(int64(nodes))
	}
	if size != 0 && size != nodes {
		c.at("nodePool.initialNodeCount", "%s, and a slice has all of them or none.", whole).useNumber(int64(nodes))
	}
	if len(c.Zones()) > 1 {
		c.at("nodePool.locations", "A TPU slice runs in one zone.")
	}
}
