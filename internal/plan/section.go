package plan

import (
	"cmp"
	"strconv"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"drover/internal/collect"
)

// binding ties a key of the document to the Go field that holds it.
type binding struct {
	name  string
	shape *shape
	get   func() *value
	set   func(*value)
}

// sections lists a plan's top-level keys, in the order in which they are written.
func (p *Plan) sections() []binding {
	return []binding{
		bindVersion(&p.Version),
		bindText("kind", &p.Kind, kindShape),
		bindText("name", &p.Name, textShape),
		bindText("description", &p.Description, textShape),
		bindText("project", &p.Project, textShape),
		bindText("location", &p.Location, textShape),
		bindText("replaces", &p.Replaces, textShape),
		bindMessage("instance", &p.Instance),
		bindText("templateScope", &p.TemplateScope, scopeShape),
		bindMessage("group", &p.Group),
		bindMessages("perInstanceConfigs", &p.PerInstanceConfigs),
		bindMessage("autoscaling", &p.Autoscaling),
		bindMessage("healthCheck", &p.HealthCheck),
		bindBackends(&p.Backends),
		bindMessage("vm", &p.VM),
		bindMessage("instanceGroup", &p.InstanceGroup),
		bindMap("iam", &p.IAM, iamShape, bindTexts),
		bindText("cluster", &p.Cluster, textShape),
		bindMessage("nodePool", &p.NodePool),
		bindMessages("disks", &p.Disks),
		bindMessages("resourcePolicies", &p.ResourcePolicies),
		bindAccount(&p.ServiceAccount),
		bindRollout(&p.Rollout),
		bindTexts("ignore", &p.Ignore),
		bindTextMap(fromEnvKey, &p.FromEnv),
	}
}

var (
	kindShape    = choiceOf(string(KindGroup), string(KindTemplate), string(KindVM), string(KindNodePool))
	scopeShape   = choiceOf(string(ScopeGlobal), string(ScopeRegional))
	modeShape    = choiceOf(string(ModeGated), string(ModeStage), string(ModeReplace))
	failureShape = choiceOf(string(FailureRollback), string(FailurePause))
	textMapShape = dictOf(textShape)
	iamShape     = dictOf(listOf(textShape))
	planShape    = sync.OnceValue(func() *shape { return bindObject("", new(Plan).sections()...).shape })
)

// tree returns the whole plan as a value. Empty sections are left out.
func (p *Plan) tree() *value { return bindObject("", p.sections()...).get() }

// Sections returns the top-level keys that the plan states.
func (p *Plan) Sections() []string { return p.tree().keys() }

func bindObject(name string, members ...binding) binding {
	s := objectOf(collect.Map(members, func(member binding) field { return field{name: member.name, shape: member.shape} })...)
	get := func() *value {
		v := &value{shape: s}
		for _, member := range members {
			if held := member.get(); !held.empty() {
				v.put(member.name, held)
			}
		}
		return v
	}
	return binding{name, s, get, func(v *value) {
		for _, member := range members {
			member.set(v.member(member.name))
		}
	}}
}

func bindVersion(at *int) binding {
	return binding{"version", int32Shape,
		func() *value { return &value{shape: int32Shape, text: strconv.Itoa(cmp.Or(*at, Version))} },
		func(v *value) { *at = cmp.Or(int(v.int()), Version) }}
}

func bindText[T ~string](name string, at *T, s *shape) binding {
	return binding{name, s,
		func() *value { return &value{shape: s, text: string(*at)} },
		func(v *value) { *at = T(v.String()) }}
}

func bindList[T any](name string, at *[]T, elem *shape, from func(T) *value, to func(*value) T) binding {
	s := listOf(elem)
	return binding{name, s,
		func() *value { return &value{shape: s, items: collect.Map(*at, from)} },
		func(v *value) { *at = collect.Map(v.list(), to) }}
}

// bindObjects binds a list of Drover's own objects.
func bindObjects[T any](name string, at *[]T, bind func(*T) binding) binding {
	return bindList(name, at, bind(new(T)).shape, func(item T) *value { return bind(&item).get() }, func(v *value) (item T) {
		bind(&item).set(v)
		return item
	})
}

func bindTexts(name string, at *[]string) binding {
	return bindList(name, at, textShape, func(text string) *value { return &value{shape: textShape, text: text} }, (*value).String)
}

// bindMap binds a mapping, whose entries bind binds one by one.
func bindMap[T any](name string, at *map[string]T, s *shape, bind func(key string, at *T) binding) binding {
	get := func() *value {
		v := &value{shape: s}
		for key, entry := range *at {
			v.put(key, bind(key, &entry).get())
		}
		return v
	}
	return binding{name, s, get, func(v *value) {
		*at = nil
		if !v.empty() {
			*at = map[string]T{}
		}
		for _, key := range v.keys() {
			var entry T
			bind(key, &entry).set(v.member(key))
			(*at)[key] = entry
		}
	}}
}

func bindTextMap(name string, at *map[string]string) binding {
	return bindMap(name, at, textMapShape, func(key string, text *string) binding { return bindText(key, text, textShape) })
}

func bindMessage[M proto.Message](name string, at *M) binding {
	return binding{name, shapeOfType[M](), func() *value { return valueOf(*at) }, func(v *value) {
		var none M
		*at = none
		if !v.empty() {
			*at = messageOf[M](v)
		}
	}}
}

func bindMessages[M proto.Message](name string, at *[]M) binding {
	return bindList(name, at, shapeOfType[M](), valueOf[M], messageOf[M])
}

func shapeOfType[M proto.Message]() *shape {
	var none M
	return shapeOfMessage(none.ProtoReflect().Descriptor())
}

func valueOf[M proto.Message](message M) *value { return valueOfMessage(message.ProtoReflect()) }

func messageOf[M proto.Message](v *value) M {
	var none M
	message := none.ProtoReflect().New()
	fill(message, v)
	return message.Interface().(M)
}

func bindAccount(at **ServiceAccount) binding {
	var account ServiceAccount
	if *at != nil {
		account = **at
	}
	b := bindObject("serviceAccount",
		bindText("accountId", &account.AccountID, textShape),
		bindText("displayName", &account.DisplayName, textShape),
		bindTexts("roles", &account.Roles))
	return binding{b.name, b.shape, b.get, func(v *value) {
		b.set(v)
		*at = nil
		if account.AccountID != "" || account.DisplayName != "" || len(account.Roles) > 0 {
			*at = &account
		}
	}}
}

func bindRollout(at *Rollout) binding {
	return bindObject("rollout",
		bindText("mode", &at.Mode, modeShape),
		bindList("steps", &at.Steps, amountShape,
			func(a Amount) *value { return &value{shape: amountShape, text: a.String()} },
			func(v *value) Amount { a, _ := parseAmount(v.text); return a }),
		bindDuration("soak", &at.Soak),
		bindDuration("deadline", &at.Deadline),
		bindText("onFailure", &at.OnFailure, failureShape),
		bindWindow(&at.Window),
		bindText("drainHook", &at.DrainHook, textShape),
		bindText("checkHook", &at.CheckHook, textShape),
		bindOptional("snapshot", &at.Snapshot, boolShape, strconv.FormatBool, strconv.ParseBool),
		bindCount("keepSnapshots", &at.KeepSnapshots),
		bindObjects("metrics", &at.Metrics, bindGate))
}

// bindOptional binds a scalar whose zero differs from its absence.
func bindOptional[T any](name string, at **T, s *shape, format func(T) string, parse func(string) (T, error)) binding {
	get := func() *value {
		if *at == nil {
			return nil
		}
		return &value{shape: s, text: format(**at)}
	}
	return binding{name, s, get, func(v *value) {
		*at = nil
		if parsed, err := parse(v.String()); err == nil {
			*at = &parsed
		}
	}}
}

func bindDuration(name string, at **time.Duration) binding {
	return bindOptional(name, at, durationShape, FormatDuration, time.ParseDuration)
}

func bindCount(name string, at **int) binding {
	return bindOptional(name, at, int32Shape, strconv.Itoa, strconv.Atoi)
}

func bindNumber(name string, at **float64) binding {
	return bindOptional(name, at, doubleShape, formatNumber, func(text string) (float64, error) { return strconv.ParseFloat(text, 64) })
}
