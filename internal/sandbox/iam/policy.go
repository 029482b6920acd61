package iam

import (
	"cmp"
	"encoding/json"
	"fmt"
	"hash/fnv"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/rest"
	"drover/internal/sandbox/values"
)

// conditionsVersion is the version of a policy that has a binding with a condition.
const conditionsVersion = 3

// A Policy is a project's IAM policy.
type Policy struct {
	Version      int             `json:"version,omitempty"`
	Etag         string          `json:"etag,omitempty"`
	Bindings     []Binding       `json:"bindings,omitempty"`
	AuditConfigs json.RawMessage `json:"auditConfigs,omitempty"`
}

// A Binding gives members a role.
type Binding struct {
	Role      string     `json:"role"`
	Members   []string   `json:"members"`
	Condition *Condition `json:"condition,omitempty"`
}

// savedPolicy is read from the state file in place of the first policy, and not on top of it.
type savedPolicy Policy

func (s *savedPolicy) UnmarshalJSON(text []byte) error {
	*s = savedPolicy{}
	return json.Unmarshal(text, (*Policy)(s))
}

// A Condition limits a binding.
type Condition struct {
	Title       string `json:"title,omitempty"`
	Description string `json:"description,omitempty"`
	Expression  string `json:"expression"`
}

// firstPolicy has what a careless write would lose: other members, a condition and an audit configuration.
func firstPolicy() Policy {
	return Policy{Version: conditionsVersion, Etag: *values.Fingerprint("first policy"),
		Bindings: []Binding{
			{Role: "roles/editor", Members: []string{"serviceAccount:" + link.ProjectNumber + "-compute@developer.gserviceaccount.com"}},
			{Role: "roles/logging.logWriter", Members: []string{"group:contractors@example.com"},
				Condition: &Condition{Title: "until-2030", Expression: `request.time < timestamp("2030-01-01T00:00:00Z")`}},
			{Role: "roles/owner", Members: []string{"group:owners@example.com"}},
		},
		AuditConfigs: json.RawMessage(`[{"service":"allServices","auditLogConfigs":[{"logType":"ADMIN_READ"}]}]`),
	}
}

// getPolicy hides conditions from a caller that does not ask for their version, behind made-up roles.
func (c *Controller) getPolicy(r *rest.Call) (any, error) {
	var request struct {
		Options struct {
			Version int `json:"requestedPolicyVersion"`
		} `json:"options"`
	}
	if err := rest.DecodeStruct(r.Body, &request); err != nil {
		return nil, err
	}
	shown := c.Policy()
	if request.Options.Version == conditionsVersion {
		return shown, nil
	}
	shown.Version = 1
	for i, binding := range shown.Bindings {
		if binding.Condition != nil {
			hash := fnv.New64a()
			_, _ = hash.Write([]byte(binding.Condition.Expression))
			shown.Bindings[i].Role, shown.Bindings[i].Condition = fmt.Sprintf("%s_withcond_%016x", binding.Role, hash.Sum64()), nil
		}
	}
	return shown, nil
}

// Policy returns a copy of the project's policy.
func (c *Controller) Policy() Policy {
	policy := c.policy
	policy.Bindings = slices.Clone(policy.Bindings)
	for i := range policy.Bindings {
		policy.Bindings[i].Members = slices.Clone(policy.Bindings[i].Members)
	}
	return policy
}

// setPolicy replaces the bindings whole. Without an etag it checks neither for other changes nor for lost conditions.
func (c *Controller) setPolicy(r *rest.Call) (any, error) {
	var request struct {
		Policy     Policy `json:"policy"`
		UpdateMask string `json:"updateMask"`
	}
	if err := rest.DecodeStruct(r.Body, &request); err != nil {
		return nil, err
	}
	asked, mask := request.Policy, cmp.Or(request.UpdateMask, "bindings,etag")
	switch {
	case asked.Etag != "" && asked.Etag != c.policy.Etag:
		return nil, apierror.New(http.StatusConflict, "aborted", "", "There were concurrent policy changes. Please retry the whole read-modify-write with exponential backoff.")
	case asked.Etag != "" && max(asked.Version, 1) < c.policy.Version:
		return nil, apierror.BadRequest("Specified policy version (%d) cannot be less than the existing policy version (%d).", asked.Version, c.policy.Version)
	case asked.Version != conditionsVersion && slices.ContainsFunc(asked.Bindings, conditional):
		return nil, apierror.BadRequest("Specified policy version (%d) must be at least 3 based on the policy's contents.", asked.Version)
	}
	for _, binding := range asked.Bindings {
		if err := c.checkBinding(binding); err != nil {
			return nil, err
		}
	}
	if strings.Contains(mask, "auditConfigs") {
		c.policy.AuditConfigs = asked.AuditConfigs
	}
	if !strings.Contains(mask, "bindings") {
		asked.Bindings = c.policy.Bindings
	}
	c.SetBindings(asked.Bindings)
	return c.policy, nil
}

func conditional(binding Binding) bool { return binding.Condition != nil }

// knownRole takes any well-formed name for that of a role which exists.
var knownRole = regexp.MustCompile(`^(roles/(owner|editor|viewer|browser|[a-z0-9]+\.[A-Za-z0-9.]+)|(projects|organizations)/[^/]+/roles/[\w.]+)$`)

func (c *Controller) checkBinding(binding Binding) error {
	if !knownRole.MatchString(binding.Role) {
		return apierror.BadRequest("Role %s is not supported for this resource.", binding.Role)
	}
	for _, member := range binding.Members {
		if email, isAccount := strings.CutPrefix(member, "serviceAccount:"); isAccount && c.Unusable(email) {
			return apierror.BadRequest("Service account %s does not exist.", email)
		}
	}
	return nil
}

// SetBindings replaces the policy's bindings, and gives it a new etag.
func (c *Controller) SetBindings(bindings []Binding) {
	bindings = slices.DeleteFunc(slices.Clone(bindings), func(binding Binding) bool { return len(binding.Members) == 0 })
	slices.SortStableFunc(bindings, func(a, b Binding) int { return cmp.Compare(a.Role, b.Role) })
	c.policy.Bindings, c.policy.Etag, c.policy.Version = bindings, *values.Fingerprint(fmt.Sprint(c.NewID())), 1
	if slices.ContainsFunc(bindings, conditional) {
		c.policy.Version = conditionsVersion
	}
}

// markDeleted keeps a deleted account's grants under a name that a new account of its address does not share.
func (c *Controller) markDeleted(a *account) {
	member, bindings := "serviceAccount:"+a.Resource.Email, c.Policy().Bindings
	held := false
	for _, binding := range bindings {
		if i := slices.Index(binding.Members, member); i >= 0 {
			binding.Members[i], held = "deleted:"+member+"?uid="+a.Resource.UniqueID, true
		}
	}
	if held {
		c.SetBindings(bindings)
	}
}
