package gcp

import (
	"net/http"
	"net/url"
	"path"
	"strconv"

	"drover/internal/job"
	"drover/internal/plan"
)

// api is one of Google's APIs.
type api struct {
	host, prefix string
	// beforeVerb stands between a resource and a method of its own.
	beforeVerb string
}

var (
	computeAPI   = api{"compute.googleapis.com", "/compute/v1/", "/"}
	containerAPI = api{"container.googleapis.com", "/v1/", ":"}
	iamAPI       = api{"iam.googleapis.com", "/v1/", ":"}
	managerAPI   = api{"cloudresourcemanager.googleapis.com", "/v1/", ":"}
)

func apiOf(target plan.Link) api {
	switch target.Collection {
	case plan.NodePools, plan.ClusterOperations:
		return containerAPI
	case plan.ServiceAccounts:
		return iamAPI
	default:
		return computeAPI
	}
}

// Repeatable reports whether Google takes a request id for a call, and so ignores a repeat. Any other call is repeated
// only after its target has been read.
func Repeatable(call job.Call) bool {
	return apiOf(call.Target) == computeAPI && call.Verb != job.ApplyUpdates && call.Verb != job.DeleteConfigs && call.Verb != job.SetIAMPolicy
}

// Route returns the HTTP method and the URL at which Google takes a call, less the request id. A Record has none.
func Route(call job.Call) (method string, address url.URL) {
	target, api := call.Target, apiOf(call.Target)
	if call.Verb == job.SetNamedPorts {
		target.Collection = plan.InstanceGroups
	}
	method, resource := http.MethodPost, target.String()
	switch call.Verb {
	case job.Record:
		return "", url.URL{}
	case job.Insert:
		resource = path.Dir(resource)
	case job.Delete:
		method = http.MethodDelete
	case job.Patch:
		method = http.MethodPatch
		if target.Collection == plan.Autoscalers { // it is named in the query
			resource = path.Dir(resource)
		}
	case job.Update:
		method = http.MethodPut
		if target.Collection == plan.Disks {
			method = http.MethodPatch
		}
	case job.UpdateNetworkInterface:
		method, resource = http.MethodPatch, resource+api.beforeVerb+string(call.Verb)
	case job.InsertResizeRequest:
		resource += "/resizeRequests"
	case job.CancelResizeRequest:
		resource += "/resizeRequests/" + call.ResizeRequest + "/cancel"
	case job.SetProjectRoles:
		api, resource = managerAPI, "projects/"+target.Project+managerAPI.beforeVerb+string(job.SetIAMPolicy)
	case job.CancelOperation:
		target.Collection, target.Name = plan.ClusterOperations, call.Operation
		resource = target.String() + api.beforeVerb + string(call.Verb)
	default:
		resource += api.beforeVerb + string(call.Verb)
	}
	return method, url.URL{Scheme: "https", Host: api.host, Path: api.prefix + resource, RawQuery: queryOf(call).Encode()}
}

func queryOf(call job.Call) url.Values {
	verb, collection := call.Verb, call.Target.Collection
	switch {
	case verb == job.Resize && collection == plan.Groups:
		return url.Values{"size": {strconv.Itoa(int(call.Size))}}
	case verb == job.Patch && collection == plan.Autoscalers:
		return url.Values{"autoscaler": {call.Target.Name}}
	case verb == job.Update && collection == plan.Disks:
		return url.Values{"updateMask": {call.UpdateMask}}
	case verb == job.Update && collection == plan.Instances: // a job stops a VM in a step of its own, with the user's leave
		return url.Values{"mostDisruptiveAllowedAction": {"REFRESH"}}
	case verb == job.StopVM:
		return url.Values{"discardLocalSsd": {strconv.FormatBool(call.DiscardLocalSSD)}}
	case verb == job.SetDeletionProtection:
		return url.Values{"deletionProtection": {strconv.FormatBool(call.DeletionProtection)}}
	case verb == job.DetachDisk:
		return url.Values{"deviceName": {call.DeviceName}}
	case verb == job.SetDiskAutoDelete:
		return url.Values{"deviceName": {call.DeviceName}, "autoDelete": {strconv.FormatBool(call.AutoDelete)}}
	case verb == job.DeleteAccessConfig:
		return url.Values{"networkInterface": {call.Interface}, "accessConfig": {call.AccessConfig}}
	case verb == job.AddAccessConfig, verb == job.UpdateNetworkInterface:
		return url.Values{"networkInterface": {call.Interface}}
	default:
		return url.Values{}
	}
}
