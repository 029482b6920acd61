package rollout

import (
	"encoding/json"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/job"
	"drover/internal/plan"
)

// groupPatch is the body of a patch to a group, in Google's JSON.
type groupPatch struct {
	Versions    []sizedVersion  `json:"versions,omitempty"`
	Policy      policyPatch     `json:"updatePolicy,omitzero"`
	Lifecycle   *lifecyclePatch `json:"instanceLifecyclePolicy,omitempty"`
	Config      *configPatch    `json:"allInstancesConfig,omitempty"`
	Size        *int            `json:"targetSize,omitempty"`
	Fingerprint string          `json:"fingerprint,omitempty"`
}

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

type policyPatch struct {
	Type           string         `json:"type,omitempty"`
	MinimalAction  job.Disruption `json:"minimalAction,omitempty"`
	MostDisruptive job.Disruption `json:"mostDisruptiveAllowedAction,omitempty"`
	Method         string         `json:"replacementMethod,omitempty"`
	Surge          *patchedSize   `json:"maxSurge,omitempty"`
	Unavailable    *patchedSize   `json:"maxUnavailable,omitempty"`
	Redistribution string         `json:"instanceRedistributionType,omitempty"`
}

type lifecyclePatch struct {
	UpdateOnRepair string `json:"forceUpdateOnRepair"`
}

// configPatch holds labels and metadata by section and key. Null removes one.
type configPatch struct {
	Properties map[string]map[string]*string `json:"properties"`
}

func (p groupPatch) empty() bool {
	return p.Versions == nil && p.Policy == policyPatch{} && p.Lifecycle == nil && p.Config == nil
}

func (p groupPatch) encode() json.RawMessage {
	body, _ := json.Marshal(p) // text and numbers always encode
	return body
}

// groupPatch returns what gives the group its settings. The fingerprint keeps it from overwriting a change made since
// the group was read.
func (m *machine) groupPatch(want settings) groupPatch {
	found := policyOf(m.manager)
	patch := groupPatch{Fingerprint: m.manager.GetFingerprint(), Policy: policyChange(found, want.policy)}
	if want.version != nil {
		if signature(only(*want.version), "") != signature(sizedVersions(m.manager), "") {
			patch.Versions = only(*want.version)
		}
		patch.Config = m.configChange(*want.version == m.To)
	}
	if want.updateOnRepair != updatesOnRepair(m.manager) {
		patch.Lifecycle = &lifecyclePatch{map[bool]string{true: "YES", false: "NO"}[want.updateOnRepair]}
	}
	// A group whose updater is surging would shed VMs of its own choosing when that stops, so they become spare ones.
	if found.Type == proactive && want.policy.Type == opportunistic && len(m.members) > m.size+m.spare {
		patch.Size = new(len(m.members))
	}
	return patch
}

func changed[T comparable](found, want T) (value T) {
	if found != want {
		return want
	}
	return value
}

func policyChange(found, want job.UpdatePolicy) policyPatch {
	patch := policyPatch{
		Type: changed(found.Type, want.Type), Method: changed(found.Method, want.Method),
		MinimalAction: changed(found.MinimalAction, want.MinimalAction), MostDisruptive: changed(found.MostDisruptive, want.MostDisruptive),
		Redistribution: changed(found.Redistribution, want.Redistribution),
	}
	if found.Surge != want.Surge {
		patch.Surge = new(patchedSize(sizeOf(want.Surge)))
	}
	if found.Unavailable != want.Unavailable {
		patch.Unavailable = new(patchedSize(sizeOf(want.Unavailable)))
	}
	return patch
}

// configChange returns what gives the group the all-instances configuration of the new version or the old, or nil.
func (m *machine) configChange(newer bool) *configPatch {
	live, sections := configSections(m.manager), map[string]map[string]*string{}
	for _, change := range m.Config {
		want := change.From
		if newer {
			want = change.To
		}
		if value, has := live[change.Section][change.Key]; has != (want != nil) || has && value != *want {
			if sections[change.Section] == nil {
				sections[change.Section] = map[string]*string{}
			}
			sections[change.Section][change.Key] = want
		}
	}
	if len(sections) == 0 {
		return nil
	}
	return &configPatch{sections}
}

func configSections(manager *computepb.InstanceGroupManager) map[string]map[string]string {
	properties := manager.GetAllInstancesConfig().GetProperties()
	return map[string]map[string]string{"labels": properties.GetLabels(), "metadata": properties.GetMetadata()}
}

// ConfigChanges lists how the all-instances configurations of two groups differ.
func ConfigChanges(from, to *computepb.InstanceGroupManager) (changes []job.ConfigChange) {
	older, newer := configSections(from), configSections(to)
	for section := range older {
		for key, value := range older[section] {
			if _, kept := newer[section][key]; !kept {
				changes = append(changes, job.ConfigChange{Section: section, Key: key, From: &value})
			}
		}
		for key, value := range newer[section] {
			if old, had := older[section][key]; !had {
				changes = append(changes, job.ConfigChange{Section: section, Key: key, To: &value})
			} else if old != value {
				changes = append(changes, job.ConfigChange{Section: section, Key: key, From: &old, To: &value})
			}
		}
	}
	slices.SortFunc(changes, func(a, b job.ConfigChange) int { return strings.Compare(a.Section+a.Key, b.Section+b.Key) })
	return changes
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
		parts = append(parts, string(groupPatch{Versions: []sizedVersion{v}}.encode()))
	}
	slices.Sort(parts)
	return policyType + strings.Join(parts, "")
}

func signatureOf(manager *computepb.InstanceGroupManager) string {
	return signature(sizedVersions(manager), policyOf(manager).Type)
}
