package sandbox

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"

	pb "cloud.google.com/go/compute/apiv1/computepb"
)

const propertiesField = "resource.properties"

var templateDemand = demand{"INSTANCE_TEMPLATES": 1}

func (c *Cloud) insertTemplate(r *call) (change, error) {
	t := &pb.InstanceTemplate{}
	if err := c.decodeNew(r, t); err != nil {
		return nil, err
	}
	p := t.Properties
	if p == nil {
		return nil, required(propertiesField)
	}
	if err := cmp.Or(c.settleProperties(propertiesField, r.Scope, p), c.afford(r.Scope, templateDemand)); err != nil {
		return nil, err
	}
	return func() error {
		if strings.Contains(p.GetMachineType(), "/") {
			return refusal(http.StatusServiceUnavailable, "internalError", "INTERNAL_ERROR", "Internal error. Please try again or contact Google Support.")
		}
		t.Kind, t.Id, t.SelfLink, t.CreationTimestamp = new("compute#instanceTemplate"), new(r.NewID), link(r.path()), stamp(c.Now)
		_, t.Region = placeLinks(r.Scope)
		fill(&t.Description, "")
		p.ResourceManagerTags = nil // input only
		c.Templates[r.path()] = t
		c.charge(r.Scope, templateDemand)
		return nil
	}, nil
}

// templateName lets a template be named by its id.
func (c *Cloud) templateName(scope, nameOrID string) string {
	if id, err := strconv.ParseUint(nameOrID, 10, 64); err == nil {
		if at := firstKey(c.Templates, func(t *pb.InstanceTemplate) bool { return t.GetId() == id }); scopeOf(at) == scope {
			return c.Templates[at].GetName()
		}
	}
	return nameOrID
}

func (c *Cloud) deleteTemplate(r *call, t *pb.InstanceTemplate) (change, error) {
	self := t.GetSelfLink()
	user := firstKey(c.Groups, func(g *group) bool {
		return slices.ContainsFunc(g.Spec.Versions, func(v *pb.InstanceGroupManagerVersion) bool { return v.GetInstanceTemplate() == self })
	})
	if user != "" {
		return nil, inUse("instance_template", r.path(), user)
	}
	return certain(func() {
		delete(c.Templates, r.path())
		c.refund(r.Scope, templateDemand)
		c.forgetUnusedShapes()
	}), nil
}

func (c *Cloud) forgetUnusedShapes() {
	used := map[string]bool{}
	for _, v := range c.VMs {
		used[v.Shape] = true
	}
	for _, g := range c.Groups {
		for _, m := range g.Members {
			used[m.Shape] = true
		}
	}
	maps.DeleteFunc(c.Shapes, func(key string, _ *shape) bool { return !used[key] })
}
