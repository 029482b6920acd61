package decide

import "drover/internal/plan/terraform"

// Standing says, from the ledger alone, which of the plan's resources exist and what each is called.
func (in Input) Standing() terraform.Standing {
	standing := terraform.Standing{Template: in.Template(), HealthCheck: in.healthCheck(), Autoscaler: in.autoscaler(), DiskNames: map[int]string{}}
	for _, line := range in.Ledger {
		standing.Exists = append(standing.Exists, line.Link)
	}
	for _, disk := range in.disks() {
		if disk.slot >= 0 {
			standing.DiskNames[disk.slot] = disk.link.Name
		}
	}
	return standing
}
