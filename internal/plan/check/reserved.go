package check

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/plan"
)

func (c *checker) addressReserved() {
	for path, nic := range c.nics() {
		for i, access := range nic.GetAccessConfigs() {
			if access.GetNatIP() != "" && c.facts.Addresses.Found {
				c.reservedAddress(plan.Item(path+".accessConfigs", i), nic, access)
			}
		}
	}
}

func (c *checker) reservedAddress(path string, nic *computepb.NetworkInterface, access *computepb.AccessConfig) {
	ip, addresses := access.GetNatIP(), c.facts.Addresses.Value
	at := slices.IndexFunc(addresses, func(address *computepb.Address) bool { return address.GetAddress() == ip })
	if at < 0 {
		// The address may be a Shared VPC host's, or the ephemeral one of a VM that runs. A template may serve another region.
		_, subnet := c.NetworkOf(nic)
		sure := subnet.Project == c.Project && c.Kind != plan.KindTemplate && (c.Kind != plan.KindVM || c.facts.Running == 0)
		c.atIf(sure, path+".natIP", "%s has not reserved %s in %s.", c.Project, plan.Quote(ip), c.Region()).fix("Use an ephemeral address", unset(path+".natIP"))
		return
	}
	address := addresses[at]
	tier := cmp.Or(access.GetNetworkTier(), c.facts.Project.Value.GetDefaultNetworkTier(), "PREMIUM")
	if own := cmp.Or(address.GetNetworkTier(), "PREMIUM"); own != tier {
		c.atIf(access.NetworkTier != nil || c.facts.Running == 0, path+".networkTier", "The address %s is of the tier %s, and the interface asks for %s.", address.GetName(), own, tier).use(own)
	}
	if user := plan.LinkOf(first(address.GetUsers())); c.Kind == plan.KindVM && user.Name != "" && user != c.Key().VM() {
		c.doubt(path+".natIP", "%s holds the address %s, and must let go of it first.", user.Name, address.GetName())
	}
}

func (c *checker) reservationExists() {
	const field = reservationField + ".values"
	named, zones := c.Reservations(c.vm), c.candidateZones()
	if len(named) == 0 {
		return
	}
	var reasons []string
	for _, zone := range zones {
		if reason := c.noReservationIn(zone, named); reason != "" {
			reasons = append(reasons, reason)
		}
	}
	everywhere := len(reasons) == len(zones)
	if len(reasons) > 0 && (everywhere || !c.anyZoneWillDo() && c.Kind != plan.KindTemplate) {
		c.atIf(c.Kind != plan.KindTemplate && (everywhere || c.Zones() != nil || isPool(c)), field, "%s", strings.Join(reasons, " "))
	}
}

// noReservationIn says why a zone has none of the reservations for the plan's VMs, or returns "" if it may have one.
func (c *checker) noReservationIn(zone string, named []plan.Link) (reason string) {
	for _, link := range named {
		link.Location = zone
		answer := c.facts.Reservations[link]
		misfit := c.misfit(answer.Value)
		switch {
		case answer.Missing:
			reason = fmt.Sprintf("%s has no reservation %s in %s.", link.Project, link.Name, zone)
		case answer.Found && misfit != "":
			reason = fmt.Sprintf("The reservation %s in %s %s.", link.Name, zone, misfit)
		default:
			return ""
		}
	}
	return reason
}

// misfit says why the plan's VMs cannot use a reservation, or returns "".
func (c *checker) misfit(reservation *computepb.Reservation) string {
	held := reservation.GetSpecificReservation().GetInstanceProperties()
	attached := func(configs []*computepb.AcceleratorConfig) gpus {
		if len(configs) == 0 || c.machine.GPU != "" {
			return gpus{}
		}
		return gpusOf(configs[0])
	}
	switch {
	case held == nil || c.Group.GetInstanceFlexibilityPolicy() != nil:
		return ""
	case !reservation.GetSpecificReservationRequired():
		return "is used automatically, and cannot be named"
	case plan.ShortName(held.GetMachineType()) != c.machine.Name:
		return "is for " + plan.ShortName(held.GetMachineType()) + ", not " + c.machine.Name
	case attached(held.GetGuestAccelerators()) != attached(c.vm.GetGuestAccelerators()):
		return "is for VMs with other GPUs"
	case c.machine.Known && c.machine.SSDs == 0 && len(held.GetLocalSsds()) != c.localSSDs():
		return "is for VMs with " + plan.Count(len(held.GetLocalSsds()), "local SSD")
	default:
		return ""
	}
}
