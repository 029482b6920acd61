package rollout

import (
	"cmp"
	"encoding/json"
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
	scalingOn     = "ON"
	scalingOut    = "ONLY_SCALE_OUT"
	scalingOff    = "OFF"
)

// maxWrites is how often one change of settings is tried before a person must look.
const maxWrites = 20

// settings are all that a rollout sets on a group and its autoscaler.
type settings struct {
	// versions is nil where they are to be left alone.
	versions       []sizedVersion
	policy         job.UpdatePolicy
	updateOnRepair bool
	scaling        string
}

// sizedVersion is an entry of a group's versions, in Google's JSON.
type sizedVersion struct {
	Name     string    `json:"name,omitempty"`
	Template plan.Link `json:"instanceTemplate"`
	Size     *size     `json:"targetSize,omitempty"`
}

// size is Google's fixed-or-percent. In a patch, the member that is not used must be null.
type size struct {
	Fixed   *int `json:"fixed,omitempty"`
	Percent *int `json:"percent,omitempty"`
}

type patchedSize struct {
	Fixed   *int `json:"fixed"`
	Percent *int `json:"percent"`
}

func sizeOf(amount plan.Amount) size {
	if amount.Percent {
		return size{Percent: &amount.Value}
	}
	return size{Fixed: &amount.Value}
}

func amountOf(given *computepb.FixedOrPercent) (amount plan.Amount, stated bool) {
	switch {
	case given == nil:
		return plan.Amount{}, false
	case given.Percent != nil:
		return plan.Amount{Value: int(given.GetPercent()), Percent: true}, true
	default:
		return plan.Amount{Value: int(given.GetFixed())}, given.Fixed != nil
	}
}

func only(v job.Version) []sizedVersion { return []sizedVersion{{Name: v.Name, Template: v.Template}} }

func (m *machine) withCanary() []sizedVersion {
	if m.Canary == 0 {
		return only(m.From)
	}
	return append(only(m.From), sizedVersion{Name: m.To.Name, Template: m.To.Template, Size: &size{Fixed: new(m.Canary)}})
}

// byName reports whether Drover picks the VMs. It always does so in a rollback that the updater could not pace.
func (m *machine) byName() bool { return m.Driver == job.OneByOne || m.Back && m.Batch > 0 }

func byNamePolicy(policy job.UpdatePolicy, zones int) job.UpdatePolicy {
	policy.Type, policy.Method, policy.Surge = opportunistic, recreate, plan.Amount{}
	if policy.Unavailable.Value == 0 {
		policy.Unavailable = plan.Amount{Value: zones}
	}
	return policy
}

// working returns the settings under which VMs move. The autoscaler may not shrink a canary away, nor make VMs of a
// version that has not passed its gates.
func (m *machine) working() settings {
	m.Own.AtRest = false
	s := settings{versions: only(m.goal()), policy: m.Working, scaling: atMost(m.Own.AutoscalerMode, scalingOut)}
	switch {
	case m.Driver == job.OneByOne && !m.Back:
		s.scaling = atMost(m.Own.AutoscalerMode, scalingOff)
	case m.byName():
		s.policy = byNamePolicy(m.Working, zonesOf(m.manager))
	case !m.Back:
		s.versions = m.withCanary()
	}
	return s
}

// resting returns the settings under which no VM moves, and any new one gets the proven version.
func (m *machine) resting() settings {
	s := settings{versions: only(m.From), policy: m.Own.Policy, scaling: atMost(m.Own.AutoscalerMode, scalingOut)}
	s.policy.Type = opportunistic
	switch {
	case m.Foreign:
		// Only what is still Drover's own override is taken back.
		s.versions = nil
		found := policyOf(m.manager)
		if found.Type != m.Working.Type {
			s.policy.Type = found.Type
		}
		if found.Type = m.Working.Type; found != m.Working {
			s.policy = policyOf(m.manager)
		}
	case m.Driver == job.Updater && !m.Back:
		m.Canary = min(m.Canary, len(m.on(m.To)), m.size)
		s.versions = m.withCanary()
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
	return job.UpdatePolicy{
		Type:           cmp.Or(given.GetType(), opportunistic),
		MinimalAction:  cmp.Or(job.Disruption(given.GetMinimalAction()), job.Replace),
		MostDisruptive: cmp.Or(job.Disruption(given.GetMostDisruptiveAllowedAction()), job.Replace),
		Method:         cmp.Or(given.GetReplacementMethod(), substitute),
		Surge:          amount(given.GetMaxSurge()),
		Unavailable:    amount(given.GetMaxUnavailable()),
	}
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
	if own.AutoscalerMode == scalingOut && earlier.AutoscalerMode == scalingOn {
		own.AutoscalerMode = scalingOn
	}
	own.UpdateOnRepair = own.UpdateOnRepair || earlier.UpdateOnRepair
	return own
}

// settle reports whether the settings are in place, and otherwise decides on the next call towards them. The
// autoscaler is reined in before the group changes, and let go after.
func (m *machine) settle(want settings) bool {
	group, scaling := m.groupPatch(want), modeOf(m.Autoscaler)
	rescale := scaling != "" && want.scaling != "" && scaling != want.scaling
	switch {
	case group == nil && !rescale:
		m.Writes = 0
		return true
	case m.Writes >= maxWrites:
		m.giveUp(fmt.Sprintf("its settings were still not as asked after %d tries.", maxWrites))
		return false
	case rescale && (group == nil || freedom(want.scaling) < freedom(scaling)):
		body := &computepb.Autoscaler{Name: &m.Own.Autoscaler.Name, AutoscalingPolicy: &computepb.AutoscalingPolicy{Mode: &want.scaling}}
		m.Call = &job.Call{Verb: job.Patch, Target: m.Own.Autoscaler, Body: plan.Canonical(body)}
	default:
		m.Call = &job.Call{Verb: job.Patch, Target: m.RolloutSpec.Group, Body: group}
		if next := signature(want.versions, want.policy.Type); want.versions != nil && !slices.Contains(m.Expected, next) {
			m.Expected = append(m.Expected, next)
		}
	}
	m.Writes++
	return false
}

type policyPatch struct {
	Type           string         `json:"type"`
	MinimalAction  job.Disruption `json:"minimalAction"`
	MostDisruptive job.Disruption `json:"mostDisruptiveAllowedAction,omitempty"`
	Method         string         `json:"replacementMethod"`
	Surge          patchedSize    `json:"maxSurge"`
	Unavailable    patchedSize    `json:"maxUnavailable"`
}

type lifecyclePatch struct {
	UpdateOnRepair string `json:"forceUpdateOnRepair"`
}

type groupPatch struct {
	Versions    []sizedVersion  `json:"versions,omitempty"`
	Policy      *policyPatch    `json:"updatePolicy,omitempty"`
	Lifecycle   *lifecyclePatch `json:"instanceLifecyclePolicy,omitempty"`
	Fingerprint string          `json:"fingerprint,omitempty"`
}

// groupPatch returns the body that gives the group its settings, or nil if it has them. The fingerprint keeps it from
// overwriting a change made since the group was read.
func (m *machine) groupPatch(want settings) json.RawMessage {
	patch := groupPatch{Fingerprint: m.manager.GetFingerprint()}
	if want.versions != nil && signature(want.versions, "") != signature(sizedVersions(m.manager), "") {
		patch.Versions = want.versions
	}
	if found, policy := policyOf(m.manager), want.policy; found != policy {
		patch.Policy = &policyPatch{Type: policy.Type, MinimalAction: policy.MinimalAction, Method: policy.Method,
			Surge: patchedSize(sizeOf(policy.Surge)), Unavailable: patchedSize(sizeOf(policy.Unavailable))}
		if policy.MostDisruptive != found.MostDisruptive {
			patch.Policy.MostDisruptive = policy.MostDisruptive
		}
	}
	if want.updateOnRepair != updatesOnRepair(m.manager) {
		patch.Lifecycle = &lifecyclePatch{map[bool]string{true: "YES", false: "NO"}[want.updateOnRepair]}
	}
	if patch.Versions == nil && patch.Policy == nil && patch.Lifecycle == nil {
		return nil
	}
	return encode(patch)
}

func encode(patch groupPatch) json.RawMessage {
	body, _ := json.Marshal(patch) // text and numbers always encode
	return body
}

func sizedVersions(manager *computepb.InstanceGroupManager) []sizedVersion {
	var all []sizedVersion
	for i, v := range Versions(manager) {
		all = append(all, only(v)...)
		if i < len(manager.GetVersions()) {
			if amount, stated := amountOf(manager.GetVersions()[i].GetTargetSize()); stated {
				all[i].Size = new(sizeOf(amount))
			}
		}
	}
	return all
}

// signature is equal for settings that give VMs the same versions in the same way.
func signature(versions []sizedVersion, policyType string) string {
	var parts []string
	for _, v := range versions {
		parts = append(parts, string(encode(groupPatch{Versions: []sizedVersion{v}})))
	}
	slices.Sort(parts)
	return policyType + strings.Join(parts, "")
}

func signatureOf(manager *computepb.InstanceGroupManager) string {
	return signature(sizedVersions(manager), policyOf(manager).Type)
}

// noticeOutsiders pauses the rollout if the group shows versions that Drover neither found nor wrote.
func (m *machine) noticeOutsiders() {
	switch i := slices.Index(m.Expected, signatureOf(m.manager)); {
	case m.Foreign, i == 0:
	case i > 0:
		m.Expected = m.Expected[i : i+1]
		m.recordVersions()
	case m.Phase == job.Stopping:
		m.Foreign = true
	default:
		var names []string
		for _, v := range Versions(m.manager) {
			names = append(names, v.Template.Name)
		}
		m.Foreign = true
		m.park("Something else changed the group's template or update type: it now has %s, %s. Resuming or aborting overrides that change.",
			strings.Join(names, " and "), policyOf(m.manager).Type)
	}
}

func (m *machine) recordVersions() {
	m.Records = encode(groupPatch{Versions: sizedVersions(m.manager)})
}
