package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/job"
	"drover/internal/plan"
)

// Google's words.
const (
	opportunistic = "OPPORTUNISTIC"
	proactive     = "PROACTIVE"
	recreate      = "RECREATE"
	substitute    = "SUBSTITUTE"
	even          = "EVEN"
	scalingOn     = "ON"
	scalingOut    = "ONLY_SCALE_OUT"
	scalingOff    = "OFF"
)

// maxWrites is how often one change of settings is tried before a person must look.
const maxWrites = 20

// settings are all that a rollout sets on a group and its autoscaler.
type settings struct {
	// version is the one that new VMs get. It is nil where the group's versions are to be left alone.
	version        *job.Version
	policy         job.UpdatePolicy
	updateOnRepair bool
	scaling        string
}

func settingsOf(manager *computepb.InstanceGroupManager, autoscaler *computepb.Autoscaler) settings {
	return settings{policy: policyOf(manager), updateOnRepair: updatesOnRepair(manager), scaling: modeOf(autoscaler)}
}

func heldSettings(hold job.Hold) settings {
	return settings{policy: hold.Policy, updateOnRepair: hold.UpdateOnRepair, scaling: hold.AutoscalerMode}
}

// own returns the group's own settings.
func (m *machine) own() settings { return heldSettings(m.Own) }

// resting returns the settings under which no VM moves, and any new one gets the proven version.
func (m *machine) resting() settings {
	s := m.own()
	s.version, s.policy.Type, s.scaling = &m.From, opportunistic, atMost(s.scaling, scalingOut)
	// Google refuses a group that may be repaired in another zone and is not updated on repair.
	s.updateOnRepair = s.updateOnRepair && m.manager.GetInstanceLifecyclePolicy().GetOnRepair().GetAllowChangingZone() == "YES"
	if (m.Surge > 0 || m.spare > 0) && s.policy.Redistribution != "" {
		s.policy.Redistribution = "NONE"
	}
	if m.Foreign { // only what is still Drover's own doing is taken back
		if found := policyOf(m.manager); found.Type != opportunistic {
			s.policy = found
		}
		if !slices.Equal(Versions(m.manager), []job.Version{m.To}) {
			s.version = nil
		}
	}
	return s
}

// moving returns the settings under which Drover adds, updates and deletes VMs. Google resizes no group whose
// autoscaler is on, and the autoscaler must not make VMs of a version that has not passed its gates.
func (m *machine) moving() settings {
	s := m.resting()
	s.version = new(m.goal())
	if m.Surge > 0 || m.spare > 0 || !m.Back {
		s.scaling = atMost(s.scaling, scalingOff)
	}
	if m.Surge == 0 {
		s.policy.Method, s.policy.Surge = recreate, plan.Amount{}
		if s.policy.Unavailable.Value == 0 {
			s.policy.Unavailable = plan.Amount{Value: zonesOf(m.manager)}
		}
	}
	return s
}

// waiting returns the settings for while new VMs boot and soak. A group that makes VMs by itself gets the proven version
// back meanwhile, and may scale out.
func (m *machine) waiting() settings {
	s, rest := m.moving(), m.resting()
	if freedom(rest.scaling) > 0 || rest.updateOnRepair {
		s.version, s.scaling = &m.From, rest.scaling
	}
	return s
}

func freedom(mode string) int {
	return map[string]int{scalingOut: 1, "ONLY_UP": 1, scalingOn: 2}[mode]
}

// atMost returns the stricter of two autoscaler modes.
func atMost(own, limit string) string {
	if freedom(own) > freedom(limit) {
		return limit
	}
	return own
}

func modeOf(autoscaler *computepb.Autoscaler) string {
	if autoscaler == nil {
		return ""
	}
	return cmp.Or(autoscaler.GetAutoscalingPolicy().GetMode(), scalingOn)
}

func policyOf(manager *computepb.InstanceGroupManager) job.UpdatePolicy {
	given := manager.GetUpdatePolicy()
	amount := func(value *computepb.FixedOrPercent) plan.Amount {
		if amount, stated := amountOf(value); stated {
			return amount
		}
		if value == nil {
			return plan.Amount{Value: zonesOf(manager)}
		}
		return plan.Amount{Value: int(value.GetCalculated())}
	}
	policy := job.UpdatePolicy{
		Type:           cmp.Or(given.GetType(), opportunistic),
		MinimalAction:  cmp.Or(job.Disruption(given.GetMinimalAction()), job.Replace),
		MostDisruptive: cmp.Or(job.Disruption(given.GetMostDisruptiveAllowedAction()), job.Replace),
		Method:         cmp.Or(given.GetReplacementMethod(), substitute),
		Surge:          amount(given.GetMaxSurge()),
		Unavailable:    amount(given.GetMaxUnavailable()),
	}
	if zonesOf(manager) > 1 {
		policy.Redistribution = given.GetInstanceRedistributionType()
	}
	return policy
}

func updatesOnRepair(manager *computepb.InstanceGroupManager) bool {
	return manager.GetInstanceLifecyclePolicy().GetForceUpdateOnRepair() == "YES"
}

// ownSettings reads what a rollout must put back, less whatever an earlier hold still overrides.
func ownSettings(manager *computepb.InstanceGroupManager, autoscaler *computepb.Autoscaler, earlier job.Hold, holding bool) job.Hold {
	if holding && !earlier.AtRest {
		return earlier
	}
	own := earlier
	own.Policy, own.UpdateOnRepair, own.AutoscalerMode = policyOf(manager), updatesOnRepair(manager), modeOf(autoscaler)
	if !holding {
		return own
	}
	if own.Policy.Type == opportunistic {
		own.Policy.Type = earlier.Policy.Type
	}
	if earlier.Policy.Redistribution == proactive && (groupVMs{manager: manager}).spreadsEvenly() && !keepsState(manager) {
		own.Policy.Redistribution = proactive
	}
	if own.AutoscalerMode == scalingOut && earlier.AutoscalerMode == scalingOn {
		own.AutoscalerMode = scalingOn
	}
	own.UpdateOnRepair = own.UpdateOnRepair || earlier.UpdateOnRepair
	return own
}

// Overrides lists how a group differs from its own settings, which a rollout has yet to put back. The hold may be nil.
func Overrides(manager *computepb.InstanceGroupManager, autoscaler *computepb.Autoscaler, hold *job.Hold) []string {
	if !hold.Of(manager.GetId()) {
		return nil
	}
	overrides := differences(settingsOf(manager, autoscaler), heldSettings(ownSettings(manager, autoscaler, *hold, true)))
	if target := int(manager.GetTargetSize()); hold.OwnSize(target) != target {
		overrides = append(overrides, fmt.Sprintf("Size %d instead of %d", target, hold.OwnSize(target)))
	}
	return overrides
}

func differences(set, own settings) (lines []string) {
	for _, setting := range [][3]string{
		{"Update type", set.policy.Type, own.policy.Type},
		{"Minimal action", string(set.policy.MinimalAction), string(own.policy.MinimalAction)},
		{"Replacement method", set.policy.Method, own.policy.Method},
		{"Surge", set.policy.Surge.String(), own.policy.Surge.String()},
		{"Unavailable", set.policy.Unavailable.String(), own.policy.Unavailable.String()},
		{"Redistribution", set.policy.Redistribution, own.policy.Redistribution},
		{"Autoscaler mode", set.scaling, own.scaling},
	} {
		if setting[1] != setting[2] && setting[1] != "" && setting[2] != "" {
			lines = append(lines, fmt.Sprintf("%s %s instead of %s", setting[0], setting[1], setting[2]))
		}
	}
	if own.updateOnRepair && !set.updateOnRepair {
		lines = append(lines, "A repair does not update a VM")
	}
	return lines
}

func (m *machine) rescales(want settings) bool {
	scaling := modeOf(m.Autoscaler)
	return scaling != "" && want.scaling != "" && scaling != want.scaling
}

// has reports whether the settings are in place.
func (m *machine) has(want settings) bool { return m.groupPatch(want).empty() && !m.rescales(want) }

// settle reports whether the settings are in place, and otherwise decides on the next call towards them. The
// autoscaler is reined in before the group changes, and let go after.
func (m *machine) settle(want settings) bool {
	patch := m.groupPatch(want)
	if patch.Size != nil {
		want.scaling = atMost(want.scaling, scalingOff)
	}
	switch {
	case m.has(want):
		m.Writes = 0
		return true
	case m.Writes >= maxWrites:
		m.giveUp(fmt.Sprintf("its settings were still not as asked after %d tries.", maxWrites))
		return false
	case m.rescales(want) && (patch.empty() || freedom(want.scaling) < freedom(modeOf(m.Autoscaler))):
		body := &computepb.Autoscaler{Name: &m.Own.Autoscaler.Name, AutoscalingPolicy: &computepb.AutoscalingPolicy{Mode: &want.scaling}}
		m.Call = &job.Call{Verb: job.Patch, Target: m.Own.Autoscaler, Body: plan.Canonical(body)}
	default:
		m.Call = &job.Call{Verb: job.Patch, Target: m.Group, Body: patch.encode()}
		if patch.Size != nil {
			m.expectSize(*patch.Size)
		}
		if want.version != nil {
			if next := signature(only(*want.version), want.policy.Type); !slices.Contains(m.Expected, next) {
				m.Expected = append(m.Expected, next)
			}
		}
	}
	m.Own.AtRest = false
	m.Writes++
	return false
}

// noticeOutsiders pauses the rollout if the group shows versions that Drover neither found nor wrote.
func (m *machine) noticeOutsiders() {
	i := slices.Index(m.Expected, signatureOf(m.manager))
	switch {
	case m.Foreign, i == 0:
	case i > 0:
		m.Expected = m.Expected[i : i+1]
		m.recordVersions()
	case m.Stop:
		m.Foreign = true
		m.enter(job.Stopping)
	default:
		var names []string
		for _, v := range Versions(m.manager) {
			names = append(names, v.Template.Name)
		}
		m.Foreign = true
		m.pause("Something else changed the group's template or update type: it now has %s, %s. Resuming or aborting overrides that change.",
			strings.Join(names, " and "), policyOf(m.manager).Type)
	}
}

func (m *machine) recordVersions() {
	m.Records = groupPatch{Versions: sizedVersions(m.manager)}.encode()
}
