package check

import (
	"cmp"
	"slices"
	"time"

	"drover/internal/plan"
	"drover/internal/plan/catalog"
)

const (
	schedulingField  = "instance.scheduling"
	maintenanceField = schedulingField + ".onHostMaintenance"
	modelField       = schedulingField + ".provisioningModel"
	actionField      = schedulingField + ".instanceTerminationAction"
	reservationField = "instance.reservationAffinity"
	affinitiesField  = schedulingField + ".nodeAffinities"
	flexStart        = "FLEX_START"
	day              = 24 * 60 * 60
)

func schedulingRules() []Rule {
	return []Rule{
		refuse("maintenance", (*checker).maintenance, docMigration, "A VM migrates on host maintenance only if it can. A standard E2 VM must, as must the smaller Z3 VMs."),
		refuse("spot", (*checker).spot, refInstances, "Spot settings agree with each other, and the series is sold as Spot."),
		refuse("provisioning-model", (*checker).model, docMachines, "The machine is sold under the provisioning model, and the model has what it needs."),
		refuse("termination-action", (*checker).terminationAction, docLimitGroup, "A termination action goes with Spot or a time limit. In a group, Spot VMs stop and time-limited VMs are deleted."),
		refuse("time-limit", (*checker).timeLimit, docLimitGroup, "A VM has one time limit, from 30 seconds to 120 days. A group's Spot VMs have none."),
		refuse("host-timeouts", (*checker).hostTimeouts, refInstances, "The timeouts for host errors, local SSD recovery and shutdown are in range."),
		refuse("reservation", (*checker).reservation, refInstances, "A specific reservation is named in full, by a VM that can use one."),
		refuse("reservation-exists", (*checker).reservationExists, docReservations, "A named reservation exists where the VMs run, takes VMs that name it, and is for their machine.").cloud(),
		refuse("sole-tenant", (*checker).soleTenant, docMachines, "Node affinities are complete, on a VM that can run on a sole-tenant node."),
	}
}

func (c *checker) maintenance() {
	policy, reason := c.vm.GetScheduling().GetOnHostMaintenance(), plan.MustTerminate(c.vm, c.machine)
	switch {
	case policy == "MIGRATE" && reason != "":
		c.at(maintenanceField, "%s It must terminate on host maintenance.", reason).use("TERMINATE")
	case policy == "TERMINATE" && c.machine.MustMigrate && reason == "" && plan.Confidential(c.vm) == "":
		c.at(maintenanceField, "%s must migrate on host maintenance, unless the VM is Spot.", c.machine.Name).use("MIGRATE")
	}
}

func (c *checker) spot() {
	scheduling := c.vm.GetScheduling()
	if !c.Spot() {
		return
	}
	model := scheduling.GetProvisioningModel()
	switch {
	case model == "SPOT" && !scheduling.GetPreemptible():
		c.at(schedulingField+".preemptible", "A Spot VM is always preemptible.").remove()
	case model != "" && model != "SPOT":
		c.at(modelField, "A preemptible VM cannot have the provisioning model %s.", model).use("SPOT")
	}
	if scheduling.GetAutomaticRestart() {
		c.at(schedulingField+".automaticRestart", "A Spot or preemptible VM cannot restart by itself.").use("false")
	}
	if c.machine.Spot == catalog.No {
		c.at(machineField, "%s is not sold as Spot.", c.machine.Name).otherMachine(func(m *catalog.Machine) bool { return m.Spot == catalog.Yes })
	}
}

func (c *checker) model() {
	scheduling := c.vm.GetScheduling()
	model := cmp.Or(scheduling.GetProvisioningModel(), "STANDARD")
	if c.Spot() {
		model = "SPOT"
	} else if c.NodePool.GetConfig().GetFlexStart() {
		model = flexStart
	}
	if models := c.machine.Models; models != nil && !slices.Contains(models, model) {
		c.atIf(!c.reserved(), modelField, "%s is sold only as %s.", c.machine.Name, plan.Either(models)).fix("Use Spot", c.spotEdit())
	}
	if isPool(c) {
		return
	}
	seconds := scheduling.GetMaxRunDuration().GetSeconds()
	switch {
	case model == flexStart && !c.TimeLimited():
		c.at(schedulingField+".maxRunDuration.seconds", "A Flex-start VM needs a time limit, of at most seven days.").useNumber(7 * day)
	case model == flexStart && seconds > 7*day:
		c.at(schedulingField+".maxRunDuration.seconds", "A Flex-start VM runs for at most seven days.").useNumber(7 * day)
	case model == "RESERVATION_BOUND" && !c.reserved():
		c.at(reservationField, "A reservation-bound VM must name its reservation.")
	}
}

func (c *checker) spotEdit() plan.Edit {
	if isPool(c) {
		return set(nodeField+".spot", "true")
	}
	return set(modelField, "SPOT")
}

func (c *checker) reserved() bool {
	return c.vm.GetReservationAffinity().GetConsumeReservationType() == "SPECIFIC_RESERVATION"
}

func (c *checker) terminationAction() {
	scheduling := c.vm.GetScheduling()
	action, model := scheduling.GetInstanceTerminationAction(), scheduling.GetProvisioningModel()
	limited := c.TimeLimited()
	switch {
	case limited && c.Spot() && (isGroup(c) || model != "SPOT"): // timeLimit refuses this whatever the action
	case limited && isGroup(c) && action != "DELETE":
		c.at(actionField, "In a group, a VM with a time limit must be deleted when its time is up.").use("DELETE")
	case limited && action == "" && !c.Spot():
		c.at(actionField, "Say whether the VM stops or is deleted when its time is up.").use("STOP")
	case limited && action == "STOP" && c.localSSDs()+c.machine.SSDs > 0 && !scheduling.GetOnInstanceStopAction().GetDiscardLocalSsd():
		c.at(schedulingField+".onInstanceStopAction.discardLocalSsd", "A VM that stops at a time limit loses its local SSDs' data, and must say so.").use("true")
	case limited || action != "STOP" && action != "DELETE":
	case !c.Spot() && (model == "" || model == "STANDARD"):
		c.at(actionField, "Only a Spot VM or one with a time limit takes a termination action.").remove()
	case c.Spot() && isGroup(c) && action == "DELETE":
		c.at(actionField, "In a group, a preempted VM must stop, so that the group can start it again.").use("STOP")
	}
}

func (c *checker) timeLimit() {
	const endField = schedulingField + ".terminationTime"
	scheduling := c.vm.GetScheduling()
	model := scheduling.GetProvisioningModel()
	switch {
	case !c.TimeLimited() || !c.Spot():
	case isGroup(c):
		c.at(modelField, "A group's VMs cannot be both Spot and time-limited.").
			fix("Remove the time limit", unset(schedulingField+".maxRunDuration"), unset(endField), unset(actionField))
	case model != "SPOT":
		c.at(modelField, "A preemptible VM ends within 24 hours and takes no other time limit. A Spot VM does.").use("SPOT")
	}
	if limit := scheduling.GetMaxRunDuration(); limit != nil {
		bound(c, schedulingField+".maxRunDuration.seconds", new(limit.GetSeconds()), 30, 120*day, "A time limit, in seconds,")
	}
	switch end, err := time.Parse(time.RFC3339, scheduling.GetTerminationTime()); {
	case scheduling.GetTerminationTime() == "":
	case scheduling.GetMaxRunDuration() != nil:
		c.at(endField, "A VM has either a longest run or a time to end, not both.").remove()
	case err != nil:
		c.at(endField, "Write the time as 2026-01-31T09:00:00Z.")
	case end.Before(c.facts.At):
		c.at(endField, "This time has passed.")
	}
}

func (c *checker) hostTimeouts() {
	scheduling := c.vm.GetScheduling()
	if seconds := scheduling.GetHostErrorTimeoutSeconds(); seconds != 0 && (seconds < 90 || seconds > 330 || seconds%30 != 0) {
		c.at(schedulingField+".hostErrorTimeoutSeconds", "The host error timeout is from 90 to 330 seconds, in steps of 30.").
			useNumber(int64(min(max(seconds, 90), 330)+29) / 30 * 30)
	}
	if seconds := scheduling.GetLocalSsdRecoveryTimeout().GetSeconds(); seconds < 0 || seconds > 7*day || seconds%3600 != 0 {
		c.at(schedulingField+".localSsdRecoveryTimeout.seconds", "The local SSD recovery timeout is a whole number of hours, up to 168.").
			useNumber((min(max(seconds, 0), 7*day) + 3599) / 3600 * 3600)
	}
	bound(c, schedulingField+".gracefulShutdown.maxDuration.seconds", plan.NonZero(scheduling.GetGracefulShutdown().GetMaxDuration().GetSeconds()),
		1, 3600, "A graceful shutdown, in seconds,")
}

func (c *checker) reservation() {
	affinity, technology := c.vm.GetReservationAffinity(), plan.Confidential(c.vm)
	terms := c.machine.Runs(technology)
	switch {
	case !c.reserved():
		if kind := affinity.GetConsumeReservationType(); len(affinity.GetValues()) > 0 && (kind == "NO_RESERVATION" || kind == "ANY_RESERVATION" || kind == "") {
			c.at(reservationField+".consumeReservationType", "A reservation is named only with SPECIFIC_RESERVATION.").
				fix("Name no reservation", unset(reservationField+".key"), unset(reservationField+".values"))
		}
	case c.Spot():
		c.at(reservationField, "A Spot VM cannot use a reservation.").remove()
	case terms != nil && terms.NoReservations:
		c.at(reservationField, "A VM with %s cannot use a reservation.", plan.TechnologyName(technology)).remove()
	case len(c.vm.GetScheduling().GetNodeAffinities()) > 0:
		c.at(reservationField, "A sole-tenant VM cannot use a reservation.").remove()
	case len(affinity.GetValues()) == 0:
		c.at(reservationField+".values", "Name the reservation.")
	case slices.ContainsFunc(c.Reservations(c.vm), func(link plan.Link) bool { return !dnsLabel.MatchString(link.Name) }):
		c.at(reservationField+".values", "Name a reservation as NAME, or as projects/PROJECT/reservations/NAME if another project shares it.")
	case affinity.GetKey() == "":
		c.at(reservationField+".key", "A specific reservation needs the key that its name goes under.").use("compute.googleapis.com/reservation-name")
	}
}

func (c *checker) soleTenant() {
	scheduling, technology := c.vm.GetScheduling(), plan.Confidential(c.vm)
	terms := c.machine.Runs(technology)
	switch {
	case len(scheduling.GetNodeAffinities()) == 0:
		if scheduling.GetMinNodeCpus() > 0 {
			c.at(schedulingField+".minNodeCpus", "CPUs are overcommitted only on sole-tenant nodes, and the VM has no node affinity.").remove()
		}
	case c.machine.SoleTenant == catalog.No || c.machine.SharedCore:
		c.at(affinitiesField, "%s does not run on sole-tenant nodes.", c.machine.Name).
			otherMachine(func(m *catalog.Machine) bool { return m.SoleTenant == catalog.Yes })
	case c.Spot():
		c.at(affinitiesField, "A Spot VM cannot run on a sole-tenant node.").remove()
	case terms != nil && terms.NoSoleTenant:
		c.at(affinitiesField, "A VM with %s cannot run on a sole-tenant node.", plan.TechnologyName(technology)).remove()
	}
	for i, affinity := range scheduling.GetNodeAffinities() {
		if operator := affinity.GetOperator(); affinity.GetKey() == "" || len(affinity.GetValues()) == 0 || operator != "IN" && operator != "NOT_IN" {
			c.at(plan.Item(affinitiesField, i), "A node affinity needs a key, the operator IN or NOT_IN, and at least one value.")
		}
	}
}
