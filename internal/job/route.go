package job

import (
	"net/url"
	"path"
	"strconv"

	"drover/internal/plan"
)

// Route returns the HTTP method and the URL at which Google takes the call, less the request id. A Record has none.
// It is for showing: Google's client finds the route of what is sent, and a test holds the two together.
func (c Call) Route() (method, address string) {
	var query url.Values
	switch {
	case c.Verb == Record:
		return "", ""
	case c.Target.Collection == plan.NodePools:
		method, address = c.poolRoute()
		return method, "https://container.googleapis.com/v1/" + address
	case c.Target.Collection == plan.ServiceAccounts:
		method, address = c.restRoute("/")
		return method, "https://iam.googleapis.com/v1/" + address
	case c.Verb == SetNamedPorts:
		c.Target.Collection = plan.InstanceGroups
	default:
		query = c.query()
	}
	method, address = c.restRoute("/")
	switch {
	case c.Target.Collection == plan.Autoscalers && c.Verb == Patch:
		address, query = path.Dir(address), url.Values{"autoscaler": {c.Target.Name}}
	case c.Target.Collection == plan.Disks && c.Verb == Update:
		method, query = "PATCH", url.Values{"updateMask": {c.Part}}
	case c.Verb == UpdateNetworkInterface:
		method = "PATCH"
	}
	if len(query) > 0 {
		address += "?" + query.Encode()
	}
	return method, "https://compute.googleapis.com/compute/v1/" + address
}

// restRoute is the pattern that all three APIs follow. They differ in what stands before a verb of their own.
func (c Call) restRoute(beforeVerb string) (method, address string) {
	switch target := c.Target.String(); c.Verb {
	case Insert:
		return "POST", path.Dir(target)
	case Delete:
		return "DELETE", target
	case Patch:
		return "PATCH", target
	case Update:
		return "PUT", target
	default:
		return "POST", target + beforeVerb + string(c.Verb)
	}
}

func (c Call) poolRoute() (method, address string) {
	if c.Verb == CancelUpgrade {
		c.Target.Collection, c.Target.Name = plan.ClusterOperations, c.Part
	}
	return c.restRoute(":")
}

func (c Call) query() url.Values {
	on := strconv.FormatBool(c.On)
	switch {
	case c.Verb == Resize && c.Target.Collection == plan.Groups:
		return url.Values{"size": {strconv.Itoa(int(c.Size))}}
	case c.Target.Collection != plan.Instances:
		return nil
	}
	return map[Verb]url.Values{
		Update:                 {"mostDisruptiveAllowedAction": {"REFRESH"}},
		StopVM:                 {"discardLocalSsd": {on}},
		SetDeletionProtection:  {"deletionProtection": {on}},
		DetachDisk:             {"deviceName": {c.Part}},
		SetDiskAutoDelete:      {"deviceName": {c.Part}, "autoDelete": {on}},
		AddAccessConfig:        {"networkInterface": {c.Interface}},
		DeleteAccessConfig:     {"networkInterface": {c.Interface}, "accessConfig": {c.Part}},
		UpdateNetworkInterface: {"networkInterface": {c.Interface}},
	}[c.Verb]
}
