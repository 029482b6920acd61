package gcp

import (
	"cmp"
	"errors"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"google.golang.org/api/googleapi"
)

// attributing notes on each refusal who was refused, and in which project, since the remedy depends on both. It has the
// client forget credentials that fail.
type attributing struct {
	next   http.RoundTripper
	client *Client
}

func (a attributing) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := a.next.RoundTrip(request)
	if err == nil && (response.StatusCode == http.StatusUnauthorized || response.StatusCode == http.StatusForbidden) {
		err = classify(googleapi.CheckResponse(response))
		_ = response.Body.Close() // it has been read
	}
	refusal, refused := errors.AsType[*Error](err)
	if !refused {
		return response, err
	}
	failure := *refusal
	failure.project = projectOf(request)
	failure.aboutPolicy = strings.HasPrefix(request.URL.Path, "/v1/projects/"+failure.project+":") && strings.HasSuffix(request.URL.Path, "IamPolicy")
	failure.caller = a.client.caller(failure.project)
	failure.number = a.client.numberOf(request, failure)
	if failure.Class == Credentials && a.client.signer != nil {
		a.client.signer.forget()
	}
	return nil, &failure
}

// numberOf returns the number of the project that a refused request was about, or "". Google often names the project
// that it charged by number alone, so Resource Manager is asked if Compute Engine has not told it yet.
func (c *Client) numberOf(request *http.Request, failure Error) string {
	if known, ok := c.numbers.Load(failure.project); ok {
		number, _ := known.(string)
		return number
	}
	if failure.Class != APIDisabled && failure.Class != Billing || failure.consumer == "" || failure.project == "" ||
		request.URL.Path == "/v1/projects/"+failure.project {
		return ""
	}
	project, err := c.manager.Projects.Get(failure.project).Context(request.Context()).Do()
	if err != nil || project.ProjectNumber == 0 {
		return ""
	}
	number := strconv.FormatInt(project.ProjectNumber, 10)
	c.numbers.Store(failure.project, number)
	return number
}

var missingProject = regexp.MustCompile(`^The resource 'projects/([^/']+)' was not found`)

// Explain names the cause of a set-up fault, and the command that mends it, if one does. Both are empty for any other
// error. project is the one to name where the error names none.
func Explain(err error, project string) (cause, command string) {
	failure, ok := errors.AsType[*Error](err)
	if !ok {
		return "", ""
	}
	project = cmp.Or(failure.project, project)
	if failure.impersonating != "" {
		return failure.explainImpersonation()
	}
	switch class := cmp.Or(failure.tokenClass, failure.Class); {
	case class == APIDisabled:
		return failure.explainAPI(project)
	case class == Billing:
		consumer, inWords := failure.charged(project)
		return "Billing is off in " + inWords + ".", "gcloud billing projects link " + consumer + " --billing-account BILLING_ACCOUNT"
	case class == Perimeter:
		return "A VPC Service Controls perimeter keeps Drover out of " + project + ", and no role changes that. Run Drover inside the perimeter, or ask " +
			"its owner for an ingress rule for " + failure.caller.Member() + ". Google's identifier finds the refusal in the audit log.", ""
	case class == NoProject:
		return explainProject(cmp.Or(failure.consumer, project))
	case failure.Class == Credentials:
		return failure.explainCredentials()
	case class == Permission && failure.aboutPolicy:
		return failure.explainPolicy(project)
	case class == Permission:
		return failure.explainPermission(project)
	}
	if match := missingProject.FindStringSubmatch(failure.Message); match != nil {
		return explainProject(match[1])
	}
	return "", ""
}

func explainProject(project string) (cause, command string) {
	return "Google has no active project " + project + ". Drover needs a project's ID, which may differ from its name; " +
		"the project may also have been deleted or suspended.", "gcloud projects list"
}

// charged returns the project that Google charged a call to. Often that is not the one the call was about.
func (e *Error) charged(project string) (consumer, inWords string) {
	numbered := strings.Trim(e.consumer, "0123456789") == ""
	switch {
	case e.consumer == "", e.consumer == project, e.consumer == e.number:
		return project, project
	case numbered && e.number == "":
		return e.consumer, "the project with the number " + e.consumer + ", which is either " + project + " or the project of Drover's credentials"
	default:
		return e.consumer, "project " + e.consumer + ", which Drover's credentials charge their calls to"
	}
}

var (
	serviceName   = regexp.MustCompile(`\b[a-z]+\.googleapis\.com\b`)
	serviceTitles = map[string]string{
		"compute.googleapis.com": "Compute Engine", "container.googleapis.com": "Kubernetes Engine", "iam.googleapis.com": "IAM",
		"cloudresourcemanager.googleapis.com": "Cloud Resource Manager", "iamcredentials.googleapis.com": "IAM Service Account Credentials",
		"monitoring.googleapis.com": "Cloud Monitoring", "cloudbilling.googleapis.com": "Cloud Billing",
	}
)

func (e *Error) explainAPI(project string) (cause, command string) {
	service := cmp.Or(e.service, serviceName.FindString(e.Message), "compute.googleapis.com")
	consumer, inWords := e.charged(project)
	// Without a quota project, a person's calls are charged to gcloud's own project, in which nobody can enable anything.
	if e.caller.Source == UserSignIn && e.caller.ActsAs == "" && e.caller.QuotaProject == "" && strings.Contains(e.Message, "quota project") {
		return "A person's sign-in needs a quota project for this API.", "gcloud auth application-default set-quota-project " + project
	}
	return "The " + cmp.Or(serviceTitles[service], service) + " API is not enabled in " + inWords + ".",
		"gcloud services enable " + service + " --project " + consumer
}

func (e *Error) explainImpersonation() (cause, command string) {
	own, role := e.caller, "roles/iam.serviceAccountTokenCreator"
	own.ActsAs = ""
	member := own.Member()
	if e.impersonating == own.Account { // the credentials themselves impersonate it
		member = cmp.Or(own.principal, member)
		if own.Source == Federation {
			role = "roles/iam.workloadIdentityUser"
		}
	}
	return "To act as a service account, which must exist, Drover needs " + role + " on it.",
		"gcloud iam service-accounts add-iam-policy-binding " + e.impersonating + " --member " + member + " --role " + role
}

func (e *Error) explainCredentials() (cause, command string) {
	const login = "gcloud auth application-default login"
	caller := e.caller
	attach := "gcloud compute instances set-service-account " + caller.machine + " --service-account " + cmp.Or(caller.Account, "ACCOUNT") + " --scopes cloud-platform"
	switch {
	case e.Reason == "USER_PROJECT_DENIED":
		quotaProject := cmp.Or(caller.QuotaProject, e.consumer)
		caller.ActsAs = ""
		return "Drover's credentials charge their calls to the quota project " + quotaProject + ", which they may not use.",
			"gcloud projects add-iam-policy-binding " + quotaProject + " --member " + caller.Member() + " --role roles/serviceusage.serviceUsageConsumer"
	case e.scopesTooNarrow() && (caller.Source == MetadataServer || caller.Endpoint != ""):
		if caller.machine == "" {
			attach = ""
		}
		return "The access scopes of the VM that Drover runs on are too narrow, whatever roles its account has. It needs the scope cloud-platform, " +
			"which can be set only while it is stopped.", attach
	case caller.Source == MetadataServer:
		return "The machine that Drover runs on has no service account that works. On GKE, check the pod's Workload Identity. " +
			"A VM must be stopped to be given an account.", attach
	case caller.Source == KeyFile:
		return "The key of " + caller.Account + " does not work. The key or its account may have been deleted or disabled, or this machine's " +
				"clock may be wrong. Put a new key in the place of " + cmp.Or(caller.File, "the old one") + ".",
			"gcloud iam service-accounts keys create new-key.json --iam-account " + caller.Account
	case caller.Source == Federation:
		return "Workload identity federation gives Drover no token. Check that the token named in " + cmp.Or(caller.File, "its configuration") +
			" is there and fresh, and that the pool's provider accepts its issuer, audience and attributes.", ""
	case caller.Source == "" && caller.File != "":
		return "Drover has no Google credentials, because it cannot use " + caller.File + ", which " + fileVariable + " names.", ""
	case caller.Source == Impersonation:
		return "The gcloud sign-in that Drover uses no longer works.", login + " --impersonate-service-account " + caller.Account
	default:
		return "Drover has no Google credentials that work.", login
	}
}

func (e *Error) scopesTooNarrow() bool {
	return e.Reason == "ACCESS_TOKEN_SCOPE_INSUFFICIENT" || strings.Contains(e.Message, "insufficient authentication scopes")
}

var (
	permissionName = regexp.MustCompile(`['"]([a-z]+\.[a-zA-Z]+\.[a-zA-Z]+)['"]`)
	refusedProject = regexp.MustCompile(`permission for 'projects/([^/']+)`)
)

// explainPermission names the project of the resource that was refused, which may be an image's or a Shared VPC's.
func (e *Error) explainPermission(project string) (cause, command string) {
	lacks, permission := "a permission", ""
	if match := permissionName.FindStringSubmatch(e.Message); match != nil {
		lacks, permission = "the permission "+match[1], match[1]
	} else if strings.Contains(e.Message, "serviceAccountUser") {
		lacks, permission = "the right to use the VMs' service account", "iam.serviceAccounts.actAs"
	}
	if match := refusedProject.FindStringSubmatch(e.Message); match != nil && match[1] != e.number {
		project = match[1]
	}
	return "Drover's account lacks " + lacks + " in " + project + ".",
		"gcloud projects add-iam-policy-binding " + project + " --member " + e.caller.Member() + " --role " + roleWith(permission)
}

// roleWith returns a predefined role that holds the permission.
func roleWith(permission string) string {
	switch {
	case permission == "iam.serviceAccounts.actAs":
		return "roles/iam.serviceAccountUser"
	case strings.HasPrefix(permission, "iam."):
		return "roles/iam.serviceAccountAdmin"
	case strings.HasPrefix(permission, "container."):
		return "roles/container.clusterAdmin"
	case strings.HasPrefix(permission, "compute.images."):
		return "roles/compute.imageUser"
	case strings.HasPrefix(permission, "compute.subnetworks."), strings.HasPrefix(permission, "compute.networks."):
		return "roles/compute.networkUser"
	case strings.HasSuffix(permission, ".get"), strings.HasSuffix(permission, ".list"):
		return "roles/compute.viewer"
	case strings.HasPrefix(permission, "compute.healthChecks."), strings.HasPrefix(permission, "compute.regionHealthChecks."):
		return "roles/compute.loadBalancerAdmin"
	default:
		return "roles/compute.instanceAdmin.v1"
	}
}
