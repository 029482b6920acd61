// Package iam simulates service accounts, and Resource Manager's project with its IAM policy and its
// test of the caller's permissions.
package iam

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	pb "cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/sandbox/apierror"
	"drover/internal/sandbox/fault"
	"drover/internal/sandbox/link"
	"drover/internal/sandbox/rest"
	"drover/internal/sandbox/sim"
	"drover/internal/sandbox/values"
)

// A Controller holds the service accounts.
type Controller struct {
	*sim.World
	accounts map[string]*account // by email
	policy   Policy
}

// New adds the methods of IAM to routes, and its state to world.
func New(world *sim.World, routes rest.Endpoints) *Controller {
	c := &Controller{world, sim.KeepMap[*account](world, "Accounts"), firstPolicy()}
	world.Keep("ProjectPolicy", (*savedPolicy)(&c.policy))
	routes.Add("GET ", "resourcemanager.projects.get", getProject)
	routes.Add("POST :testIamPermissions", "", c.testPermissions)
	routes.Add("POST :getIamPolicy", "resourcemanager.projects.getIamPolicy", c.getPolicy)
	routes.Add("POST :setIamPolicy", "resourcemanager.projects.setIamPolicy", c.setPolicy)
	routes.Add("POST serviceAccounts", "iam.serviceAccounts.create", c.createAccount)
	routes.Add("GET serviceAccounts", "iam.serviceAccounts.list", c.listAccounts)
	routes.Add("GET serviceAccounts/*", "iam.serviceAccounts.get", c.onAccount(getAccount))
	routes.Add("PATCH serviceAccounts/*", "iam.serviceAccounts.update", c.onAccount(patchAccount))
	routes.Add("DELETE serviceAccounts/*", "iam.serviceAccounts.delete", c.onAccount(c.deleteAccount))
	return c
}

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

// Unusable reports whether an account that was made here is deleted, or too new to use.
func (c *Controller) Unusable(email string) bool {
	a := c.accounts[email]
	return a != nil && (a.Deleted || c.Now.Before(a.Usable))
}

var validAccountID = regexp.MustCompile(`^[a-z][-a-z0-9]{4,28}[a-z0-9]$`)

type accountRequest struct {
	AccountID      string         `json:"accountId"`
	ServiceAccount serviceAccount `json:"serviceAccount"`
	UpdateMask     string         `json:"updateMask"`
}

func (c *Controller) createAccount(r *rest.Call) (any, error) {
	var request accountRequest
	if err := rest.DecodeStruct(r.Body, &request); err != nil {
		return nil, err
	}
	if !validAccountID.MatchString(request.AccountID) {
		return nil, apierror.BadRequest("The account ID %q must have 6 to 30 characters and match %s.", request.AccountID, validAccountID)
	}
	email := request.AccountID + "@" + link.Project + ".iam.gserviceaccount.com"
	if a := c.accounts[email]; a != nil && !a.Deleted {
		return nil, apierror.New(http.StatusConflict, "alreadyExists", "", "Service account %s already exists within project projects/%s.", request.AccountID, link.Project)
	}
	id := fmt.Sprintf("1%020d", c.NewID())
	c.accounts[email] = &account{Usable: c.Now.Add(2 * c.BootDelay), Resource: serviceAccount{
		Name: link.Qualified("serviceAccounts/" + email), ProjectID: link.Project, UniqueID: id, ClientID: id, Email: email, Etag: *values.Fingerprint(id),
		DisplayName: request.ServiceAccount.DisplayName, Description: request.ServiceAccount.Description,
	}}
	return c.accounts[email].Resource, nil
}

// onAccount finds a usable account by its email or unique id.
func (c *Controller) onAccount(do func(*rest.Call, *account) (any, error)) rest.Handler {
	return func(r *rest.Call) (any, error) {
		email := cmp.Or(values.FirstKey(c.accounts, func(a *account) bool { return a.Resource.UniqueID == r.Name }), r.Name)
		if c.accounts[email] == nil || c.Unusable(email) {
			return nil, apierror.New(http.StatusNotFound, "notFound", "", "Unknown service account")
		}
		return do(r, c.accounts[email])
	}
}

func getAccount(_ *rest.Call, a *account) (any, error) { return a.Resource, nil }

func (c *Controller) deleteAccount(_ *rest.Call, a *account) (any, error) {
	a.Deleted = true
	c.markDeleted(a)
	return struct{}{}, nil
}

func patchAccount(r *rest.Call, a *account) (any, error) {
	var request accountRequest
	if err := rest.DecodeStruct(r.Body, &request); err != nil {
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
			return nil, apierror.Invalid("updateMask", request.UpdateMask, "Must name displayName, description or both.")
		}
	}
	a.Resource = changed
	return changed, nil
}

func (c *Controller) listAccounts(*rest.Call) (any, error) {
	var reply struct {
		Accounts []serviceAccount `json:"accounts,omitempty"`
	}
	for _, email := range values.SortedKeys(c.accounts) {
		if !c.Unusable(email) {
			reply.Accounts = append(reply.Accounts, c.accounts[email].Resource)
		}
	}
	return reply, nil
}

func getProject(*rest.Call) (any, error) {
	return struct {
		ID     string `json:"projectId"`
		Number string `json:"projectNumber"`
		State  string `json:"lifecycleState"`
	}{link.Project, link.ProjectNumber, "ACTIVE"}, nil
}

// testPermissions answers with those of the permissions that the caller has on the project.
func (c *Controller) testPermissions(r *rest.Call) (any, error) {
	request := &pb.TestPermissionsRequest{}
	if err := rest.Decode(r.Body, request); err != nil {
		return nil, err
	}
	if len(request.Permissions) > 100 {
		return nil, apierror.BadRequest("At most 100 permissions can be tested at once.")
	}
	held := slices.DeleteFunc(request.Permissions, func(p string) bool { return c.Faults.Has(fault.MissingPermission(p)) })
	return &pb.TestPermissionsResponse{Permissions: held}, nil
}
