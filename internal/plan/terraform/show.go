package terraform

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"

	"drover/internal/plan"
)

// shown is the output of terraform show -json, as a list of resources.
type shown struct {
	resources []*resource
	// byName finds the resources that a value may name.
	byName map[mention][]*resource
	// planned is nil for a state, in which every value is known.
	planned *tfjson.Plan
	unknown map[string]object
	traces  map[*tfjson.Expression]*trace
	// forResources is spent as resources are converted, and forPlans as they are put together.
	forResources, forPlans allowance
}

// resource is one instance of a Terraform resource, on its way into a plan.
type resource struct {
	*tfjson.StateResource
	// kind is nil for a type that the table does not know.
	kind *resourceType
	// module is the address of the module instance that it is in. declared is its block of the configuration, or nil.
	module   string
	declared *declaration
	// keys are its count or for_each keys, and those of its modules.
	keys string
	// values holds what has not been carried over yet, and fields what has.
	values, fields object
	link           plan.Link
	// named is false if the name in link is made up, since Terraform has yet to choose one.
	named bool
	// exists is set if Terraform has made it.
	exists bool
	// uses are the resources that it names, and parts those that were folded into it.
	uses, parts []*resource
	notes       []Note
}

func (r *resource) note(argument, message string) {
	r.notes = append(r.notes, Note{strings.TrimSuffix(r.Address+"."+argument, "."), message})
}

func (r *resource) is(collection plan.Collection) bool {
	return r.kind != nil && r.kind.collection == collection
}

var errTooMany = refuse("The file holds more than %d resources, the limit for an import. Plan a part of it with terraform plan -target.", MaxResources)

var errEmptyState = &Refusal{"This state is empty. If the resources have not been made yet, run these two commands and import plan.json.", planCommands}

func newShown(text []byte) *shown {
	return &shown{byName: map[mention][]*resource{}, unknown: map[string]object{}, traces: map[*tfjson.Expression]*trace{},
		forResources: allowanceFor(text), forPlans: allowanceFor(text)}
}

func importShown(text []byte, isPlan bool) (*Result, error) {
	s := newShown(text)
	values, err := s.decode(text, isPlan)
	if err != nil {
		return nil, refuse("This is not what terraform show -json prints: %v.", err)
	}
	if values == nil || values.RootModule == nil {
		return nil, errEmptyState
	}
	var root *module
	if s.planned != nil && s.planned.Config != nil {
		root = newModule(s.planned.Config.RootModule, nil, nil)
	}
	return s.convertAll(values.RootModule, root)
}

// convertAll makes plans of the resources in a module and those inside it.
func (s *shown) convertAll(values *tfjson.StateModule, root *module) (*Result, error) {
	s.collect(values, root)
	if len(s.resources) > MaxResources {
		return nil, errTooMany
	}
	known := only(s.resources, func(r *resource) bool { return r.kind != nil })
	for _, r := range known {
		if err := checkWeight(r.Address, r.values); err != nil {
			return nil, err
		}
		r.dropSecrets()
		s.locate(r)
	}
	known = slices.DeleteFunc(known, func(r *resource) bool { return r.kind.rows == nil })
	for _, r := range known {
		s.settle(r)
	}
	for _, r := range known {
		s.convert(r)
		if err := s.forResources.spend(r.fields, r.notes); err != nil {
			return nil, err
		}
	}
	return s.assemble()
}

func (s *shown) decode(text []byte, isPlan bool) (*tfjson.StateValues, error) {
	if !isPlan {
		var state tfjson.State
		state.UseJSONNumber(true)
		err := state.UnmarshalJSON(text)
		return state.Values, err
	}
	var planned tfjson.Plan
	planned.UseJSONNumber(true)
	if err := planned.UnmarshalJSON(text); err != nil {
		return nil, err
	}
	s.planned = &planned
	for _, change := range planned.ResourceChanges {
		if change != nil && change.Change != nil && change.DeposedKey == "" {
			s.unknown[change.Address] = objectOf(change.Change.AfterUnknown)
		}
	}
	return planned.PlannedValues, nil
}

var instanceKey = regexp.MustCompile(`\[("(\\.|[^"\\])*"|\d+)\]`)

// collect lists a module instance's resources, and those of the modules inside it.
func (s *shown) collect(instance *tfjson.StateModule, m *module) {
	for _, state := range instance.Resources {
		if state == nil || state.DeposedKey != "" || len(s.resources) > MaxResources {
			continue
		}
		r := &resource{StateResource: state, module: instance.Address, values: state.AttributeValues, fields: object{},
			keys: strings.Join(instanceKey.FindAllString(state.Address, -1), ""), exists: !blank(state.AttributeValues["id"])}
		if r.values == nil {
			r.values = object{}
		}
		r.declared = m.add(r)
		if state.Mode == tfjson.DataResourceMode {
			continue
		}
		if i := slices.IndexFunc(resourceTypes, func(t *resourceType) bool { return t.name == state.Type }); i >= 0 {
			r.kind = resourceTypes[i]
		}
		s.resources = append(s.resources, r)
	}
	for _, child := range instance.ChildModules {
		if child != nil {
			path := instanceKey.ReplaceAllString(child.Address, "")
			s.collect(child, m.child(path[strings.LastIndex(path, ".")+1:]))
		}
	}
}

// unknownProject stands in an account's address where the file does not show the project. The checks refuse it.
const unknownProject = "PROJECT"

// locate works out a resource's link.
func (s *shown) locate(r *resource) {
	r.link = plan.Link{Collection: r.kind.collection, Project: cmp.Or(textOf(take(r.values, "project")), s.setting(r, "project"))}
	if place := r.kind.place; place != "" {
		r.link.Location = plan.ShortName(textOf(take(r.values, place)))
		if place == location {
			r.link.Location = cmp.Or(r.link.Location, plan.LinkOf(textOf(r.values["cluster"])).Location)
			place = zone
		}
		r.link.Location = cmp.Or(r.link.Location, s.setting(r, place))
	}
	switch r.link.Collection {
	case "":
		return
	case plan.ServiceAccounts:
		owner := &plan.Plan{Project: cmp.Or(r.link.Project, unknownProject), ServiceAccount: &plan.ServiceAccount{AccountID: textOf(r.values["account_id"])}}
		delete(r.values, "name")
		if owner.ServiceAccount.AccountID != "" {
			r.link.Name = owner.AccountEmail()
		}
	default:
		r.link.Name = textOf(take(r.values, "name"))
	}
	r.named = r.link.Name != ""
	if !r.named {
		r.link.Name = nameFor(r.Address)
	}
	key := mention{r.link.Collection, r.link.Name}
	s.byName[key] = append(s.byName[key], r)
}

// setting returns the project, region or zone that a resource takes from its provider, where a plan shows it.
func (s *shown) setting(r *resource, name string) string {
	if r.declared == nil {
		return ""
	}
	provider := s.planned.Config.ProviderConfigs[r.declared.ProviderConfigKey]
	if provider == nil || provider.Expressions[name] == nil {
		return ""
	}
	value, references := provider.Expressions[name].ConstantValue, provider.Expressions[name].References
	if len(references) == 1 {
		if variable := s.planned.Variables[strings.TrimPrefix(references[0], "var.")]; variable != nil {
			value = variable.Value
		}
	}
	text, _ := value.(string)
	if text == "" && name == region {
		return plan.RegionOf(s.setting(r, zone))
	}
	return text
}

var notInName = regexp.MustCompile(`(^|\.)(module|google_\w+)\.|[^a-z0-9]+`)

// nameFor makes a name from an address: web-a from module.web.google_compute_disk.a.
func nameFor(address string) string {
	words := strings.Fields(notInName.ReplaceAllString(strings.ToLower(address), " "))
	name := strings.Join(words, "-")
	return strings.TrimRight(name[:min(len(name), 58)], "-")
}

// find returns the resource of the file that a value names, or nil. A bare name is sought where its user is.
func (s *shown) find(user *resource, collection plan.Collection, text string) *resource {
	link := plan.LinkOf(text)
	for _, r := range s.byName[mention{collection, plan.ShortName(text)}] {
		at, from := r.link.Location, user.link.Location
		nearby := at == "" || from == "" || at == from || at == plan.RegionOf(from) || plan.RegionOf(at) == from
		if text == r.link.String() || link.IsZero() && nearby && (r.link.Project == user.link.Project || collection == plan.ServiceAccounts) {
			return r
		}
	}
	return nil
}
