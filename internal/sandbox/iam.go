package sandbox

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"
)

// serviceAccount is IAM's resource.
type serviceAccount struct {
	Name        string `json:"name"`
	ProjectID   string `json:"projectId"`
	UniqueID    string `json:"uniqueId"`
	Email       string `json:"email"`
	DisplayName string `json:"displayName,omitempty"`
	Description string `json:"description,omitempty"`
	Etag        string `json:"etag"`
	ClientID    string `json:"oauth2ClientId"`
}

// An account is kept after its deletion, since one that the sandbox never knew counts as usable.
type account struct {
	Resource serviceAccount
	Usable   time.Time
	Deleted  bool `json:",omitempty"`
}

func (c *Cloud) unusable(email string) bool {
	a := c.Accounts[email]
	return a != nil && (a.Deleted || c.Now.Before(a.Usable))
}

func (c *Cloud) checkAccounts(p *pb.InstanceProperties) error {
	for _, a := range p.ServiceAccounts {
		if c.unusable(a.GetEmail()) {
			return refusal(http.StatusBadRequest, "invalid", "EXTERNAL_RESOURCE_NOT_FOUND", "The resource '%s' of type 'serviceAccount' was not found.", a.GetEmail())
		}
	}
	return nil
}

var validAccountID = regexp.MustCompile(`^[a-z][-a-z0-9]{4,28}[a-z0-9]$`)

type accountRequest struct {
	AccountID      string         `json:"accountId"`
	ServiceAccount serviceAccount `json:"serviceAccount"`
	UpdateMask     string         `json:"updateMask"`
}

func decodeAccount(r *call) (request accountRequest, err error) {
	decoder := json.NewDecoder(bytes.NewReader(r.Body))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&request); err != nil {
		return request, badPayload(err)
	}
	return request, nil
}

func (c *Cloud) createAccount(r *call) (any, error) {
	request, err := decodeAccount(r)
	if err != nil {
		return nil, err
	}
	if !validAccountID.MatchString(request.AccountID) {
		return nil, badRequest("badRequest", "The account ID %q must have 6 to 30 characters and match %s.", request.AccountID, validAccountID)
	}
	email := request.AccountID + "@" + Project + ".iam.gserviceaccount.com"
	if a := c.Accounts[email]; a != nil && !a.Deleted {
		return nil, refusal(http.StatusConflict, "alreadyExists", "", "Service account %s already exists within project projects/%s.", request.AccountID, Project)
	}
	id := fmt.Sprintf("1%020d", c.newID())
	c.Accounts[email] = &account{Usable: c.Now.Add(2 * c.opts.BootDelay), Resource: serviceAccount{
		Name: qualified("serviceAccounts/" + email), ProjectID: Project, UniqueID: id, ClientID: id, Email: email, Etag: *fingerprint(id),
		DisplayName: request.ServiceAccount.DisplayName, Description: request.ServiceAccount.Description,
	}}
	return c.Accounts[email].Resource, nil
}

// onAccount finds a usable account by its email or unique id.
func (c *Cloud) onAccount(do func(*call, *account) (any, error)) reader {
	return func(r *call) (any, error) {
		email := cmp.Or(firstKey(c.Accounts, func(a *account) bool { return a.Resource.UniqueID == r.Name }), r.Name)
		if c.Accounts[email] == nil || c.unusable(email) {
			return nil, refusal(http.StatusNotFound, "notFound", "", "Unknown service account")
		}
		return do(r, c.Accounts[email])
	}
}

func getAccount(_ *call, a *account) (any, error) { return a.Resource, nil }

func deleteAccount(_ *call, a *account) (any, error) {
	a.Deleted = true
	return struct{}{}, nil
}

func patchAccount(r *call, a *account) (any, error) {
	request, err := decodeAccount(r)
	if err != nil {
		return nil, err
	}
	changed := a.Resource
	for field := range strings.SplitSeq(request.UpdateMask, ",") {
		switch field {
		case "displayName", "display_name":
			changed.DisplayName = request.ServiceAccount.DisplayName
		case "description":
			changed.Description = request.ServiceAccount.Description
		default:
			return nil, invalid("updateMask", request.UpdateMask, "Must name displayName, description or both.")
		}
	}
	a.Resource = changed
	return changed, nil
}

func (c *Cloud) listAccounts(*call) (any, error) {
	var reply struct {
		Accounts []serviceAccount `json:"accounts,omitempty"`
	}
	for _, email := range sortedKeys(c.Accounts) {
		if !c.unusable(email) {
			reply.Accounts = append(reply.Accounts, c.Accounts[email].Resource)
		}
	}
	return reply, nil
}

// testPermissions answers with those of the permissions that the caller has on the project.
func (c *Cloud) testPermissions(r *call) (any, error) {
	request := &pb.TestPermissionsRequest{}
	if err := decode(r.Body, request); err != nil {
		return nil, err
	}
	if len(request.Permissions) > 100 {
		return nil, badRequest("badRequest", "At most 100 permissions can be tested at once.")
	}
	held := slices.DeleteFunc(request.Permissions, func(p string) bool { return c.has(MissingPermission(p)) })
	return &pb.TestPermissionsResponse{Permissions: held}, nil
}

func (c *Cloud) getIAMPolicy(r *call) (any, error) {
	v := c.VMs[r.path()]
	if v == nil {
		return nil, notFound(r.path())
	}
	return showIAMPolicy(v), nil
}

func showIAMPolicy(v *vm) *pb.Policy {
	if v.Own == nil || v.Own.Edits == 0 {
		return &pb.Policy{Etag: new("ACAB")} // Google's etag for a policy that was never set
	}
	return &pb.Policy{Etag: fingerprint(v.ID, v.Own.Edits), Version: new(int32(1)), Bindings: v.Own.Bindings}
}

var validMember = regexp.MustCompile(`^(allUsers|allAuthenticatedUsers|(user|group|serviceAccount|domain|principal|principalSet|deleted):.+)$`)

// setIAMPolicy answers with the policy, not an operation. Without an etag it overwrites blindly.
func (c *Cloud) setIAMPolicy(r *call) (any, error) {
	v, request := c.VMs[r.path()], &pb.ZoneSetPolicyRequest{}
	if v == nil {
		return nil, notFound(r.path())
	}
	if v.Own == nil {
		return nil, noRoute("changes to one VM of a managed group")
	}
	if err := decode(r.Body, request); err != nil {
		return nil, err
	}
	policy := cmp.Or(request.Policy, &pb.Policy{Bindings: request.Bindings, Etag: request.Etag})
	if policy.GetEtag() != "" && policy.GetEtag() != showIAMPolicy(v).GetEtag() {
		return nil, refusal(http.StatusConflict, "aborted", "", "There were concurrent policy changes. Please retry the whole read-modify-write with exponential backoff.")
	}
	for _, binding := range policy.Bindings {
		if !strings.Contains(binding.GetRole(), "roles/") {
			return nil, invalid("policy.bindings.role", binding.GetRole(), "The role name must be in the form roles/{role}.")
		}
		for _, member := range binding.Members {
			if email := strings.TrimPrefix(member, "serviceAccount:"); c.unusable(email) {
				return nil, badRequest("badRequest", "Service account %s does not exist.", email)
			}
			if !validMember.MatchString(member) {
				return nil, invalid("policy.bindings.members", member, "The member is of an unknown type.")
			}
		}
		slices.Sort(binding.Members)
	}
	v.Own.Bindings = slices.DeleteFunc(policy.Bindings, func(b *pb.Binding) bool { return len(b.Members) == 0 })
	v.Own.Edits++
	return showIAMPolicy(v), c.save()
}
