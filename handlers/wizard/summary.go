package wizard

import (
	"cmp"
	"fmt"
	"strings"

	"drover/internal/plan"
	"drover/views/wizard/form"
)

// summary gives the plan so far in a few lines.
func summary(stated, resolved *plan.Plan, facts *plan.Facts) []form.Answer {
	var lines []form.Answer
	add := func(label string, code bool, values ...string) {
		if value := strings.TrimSpace(strings.Join(values, "\n")); value != "" {
			lines = append(lines, form.Answer{Label: label, Value: value, Code: code})
		}
	}
	vm := resolved.Properties(facts)
	machine := facts.Machine(vm.GetMachineType())
	add("Cluster", true, stated.Cluster)
	add("Location", true, stated.Location)
	add("Machine", true, machine.Name)
	if machine.VCPUs > 0 {
		add("Shape", false, fmt.Sprintf("%s, %.5g GB", plan.Count(machine.VCPUs, "vCPU"), float64(machine.MemoryMB)/1024))
	}
	if gpus := vm.GetGuestAccelerators(); len(gpus) > 0 {
		add("GPUs", false, fmt.Sprintf("%d × %s", gpus[0].GetAcceleratorCount(), plan.ShortName(gpus[0].GetAcceleratorType())))
	} else if machine.GPUs > 0 {
		add("GPUs", false, fmt.Sprintf("%g × %s", machine.GPUs, machine.GPU))
	}
	if resolved.Spot() {
		add("Terms", false, "Spot")
	}
	add("Protection", false, plan.TechnologyName(plan.Confidential(vm)))
	add("Image", true, cmp.Or(plan.ShortName(stated.Get("instance.disks[0].initializeParams.sourceImage")), stated.NodePool.GetConfig().GetImageType()))
	add("Disks", false, disks(resolved, facts)...)
	var networks []string
	for _, nic := range resolved.Instance.GetNetworkInterfaces() {
		network, subnet := resolved.NetworkOf(nic)
		networks = append(networks, cmp.Or(subnet.Name, network.Name))
	}
	add("Network", true, networks...)
	if resolved.Stateful() {
		add("State", false, "Kept through repairs")
	}
	add("Health", false, resolved.HealthCheck.GetType())
	return lines
}

func disks(resolved *plan.Plan, facts *plan.Facts) []string {
	const most = 5
	var lines []string
	attached := resolved.Properties(facts).GetDisks()
	for _, disk := range attached[:min(len(attached), most)] {
		params := disk.GetInitializeParams()
		line := cmp.Or(plan.ShortName(disk.GetSource()), plan.ShortName(params.GetDiskType()), "disk")
		if params.GetDiskSizeGb() > 0 {
			line = fmt.Sprintf("%d GB %s", params.GetDiskSizeGb(), line)
		}
		lines = append(lines, line)
	}
	if len(attached) > most {
		lines = append(lines, fmt.Sprintf("and %d more", len(attached)-most))
	}
	return lines
}
