package steps

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cloud.google.com/go/compute/apiv1/computepb"

	"drover/internal/collect"
	"drover/internal/plan"
	"drover/views"
	"drover/views/wizard/form"
)

const (
	policiesPath   = "resourcePolicies"
	vmPoliciesPath = "instance.resourcePolicies"
)

func (e *Env) schedules() []form.Item {
	adders := []*form.Action{policyAdder("Add a snapshot schedule", "snapshots", ".snapshotSchedulePolicy",
		`{"schedule": {"dailySchedule": {"daysInCycle": 1, "startTime": "04:00"}}, "retentionPolicy": {"maxRetentionDays": 14}}`, diskPolicyLists)}
	if isVM(e.Plan) {
		adders = append(adders, policyAdder("Add a start and stop schedule", "hours", ".instanceSchedulePolicy",
			`{"timeZone": "UTC", "vmStartSchedule": {"schedule": "0 8 * * 1-5"}, "vmStopSchedule": {"schedule": "0 19 * * 1-5"}}`, vmPolicyLists))
	}
	return form.Of(
		form.When(len(e.Plan.ResourcePolicies) == 0, form.Note("Without a schedule, no snapshots are taken and the VM runs until it is stopped.")),
		e.list(policiesPath, e.policy, adders...),
		fold(vmPoliciesPath, "Policies attached to the VM", words(vmPoliciesPath, "Resource policies", "", "To use a schedule that already exists, add its name.")),
	)
}

// policyLists returns the paths of the lists that can name a kind of policy, as choices.
type policyLists func(*plan.Plan) []form.Choice

func vmPolicyLists(*plan.Plan) []form.Choice { return []form.Choice{option(vmPoliciesPath, "The VM")} }

func diskPolicyLists(p *plan.Plan) (lists []form.Choice) {
	for i, disk := range p.Instance.GetDisks() {
		if disk.GetInitializeParams() != nil && !plan.IsLocalSSD(disk) {
			label := cmp.Or(disk.GetDeviceName(), fmt.Sprintf("Disk %d", i+1))
			if disk.GetBoot() {
				label = "Boot disk"
			}
			lists = append(lists, option(plan.Item(disksPath, i)+".initializeParams.resourcePolicies", label))
		}
	}
	for i, disk := range p.Disks {
		lists = append(lists, option(plan.Item(ownDisksPath, i)+".resourcePolicies", disk.GetName()))
	}
	return lists
}

// policyAdder adds a policy, and attaches it wherever there is none yet.
func policyAdder(label, suffix, section, settings string, lists policyLists) *form.Action {
	return &form.Action{Name: "add:" + suffix, Label: label, Do: func(p *plan.Plan) error {
		name := views.FreeName(cmp.Or(p.Name, "vm")+"-"+suffix, collect.Map(p.ResourcePolicies, (*computepb.ResourcePolicy).GetName))
		path := plan.Item(policiesPath, len(p.ResourcePolicies))
		err := errors.Join(p.Set(path+".name", name), p.Set(path+section, settings))
		for _, list := range lists(p) {
			err = errors.Join(err, setDefault(p, plan.Item(list.Value, 0), name))
		}
		return err
	}}
}

func (e *Env) policy(index int, path string) *form.Group {
	name := code(path+".name", "Name", "")
	name.As.Write = func(p *plan.Plan, path, name string) error {
		taken := slices.Index(collect.Map(p.ResourcePolicies, (*computepb.ResourcePolicy).GetName), name)
		switch {
		case name == "":
			return errors.New("give the schedule a name")
		case taken >= 0 && taken != index:
			return fmt.Errorf("another policy is called %s", name)
		}
		return errors.Join(replacePolicy(p, p.Get(path), name), p.Set(path, name))
	}
	heading := row(name, text(path+".description", "Description (optional)", ""))
	result := card(path, fmt.Sprintf("Policy %d", index+1), heading, form.Note("Its other settings can be edited in the review's YAML."))
	policy := e.Plan.ResourcePolicies[index]
	switch {
	case policy.GetSnapshotSchedulePolicy() != nil:
		result = card(path, fmt.Sprintf("Schedule %d: snapshots", index+1), heading, e.appliesTo(path, diskPolicyLists), e.snapshots(path+".snapshotSchedulePolicy"))
	case policy.GetInstanceSchedulePolicy() != nil:
		result = card(path, fmt.Sprintf("Schedule %d: start and stop", index+1), heading, e.appliesTo(path, vmPolicyLists), hours(path+".instanceSchedulePolicy"))
	}
	result.Remove.Do = func(p *plan.Plan) error {
		return errors.Join(replacePolicy(p, p.Get(path+".name"), ""), unset(p, path))
	}
	return result
}

// mention returns the path at which a list holds one of the plan's own policies, by its name or a link, or "".
func mention(p *plan.Plan, list, name string) string {
	own := plan.Link{Project: p.Project, Location: p.Region(), Collection: plan.ResourcePolicies, Name: name}
	for i := range p.Len(list) {
		text := p.Get(plan.Item(list, i))
		if text == name || plan.LinkOf(text) == own || plan.LinkOf("projects/"+p.Project+"/"+text) == own {
			return plan.Item(list, i)
		}
	}
	return ""
}

// replacePolicy renames a policy wherever it is attached, or with no new name detaches it.
func replacePolicy(p *plan.Plan, old, name string) (err error) {
	for _, list := range slices.Concat(diskPolicyLists(p), vmPolicyLists(p)) {
		if at := mention(p, list.Value, old); at != "" {
			err = errors.Join(err, p.Set(at, name))
		}
	}
	return err
}

func (e *Env) appliesTo(policy string, lists policyLists) *form.Field {
	choices := lists(e.Plan)
	for i := range choices {
		choices[i].Value = e.Memory.Identity(choices[i].Value)
	}
	return &form.Field{Path: policy + ".name", Name: policy + ":applies", Label: "Applies to", Control: form.Checkboxes, Choices: choices, As: form.Codec{
		Read: func(p *plan.Plan, name string) string {
			var attached []string
			for _, list := range lists(p) {
				if mention(p, list.Value, p.Get(name)) != "" {
					attached = append(attached, e.Memory.Identity(list.Value))
				}
			}
			slices.Sort(attached)
			return strings.Join(attached, ",")
		},
		Write: func(p *plan.Plan, name, ticked string) (err error) {
			for _, list := range lists(p) {
				at, wanted := mention(p, list.Value, p.Get(name)), slices.Contains(form.Words(ticked), e.Memory.Identity(list.Value))
				switch {
				case wanted && at == "":
					err = errors.Join(err, p.Set(plan.Item(list.Value, p.Len(list.Value)), p.Get(name)))
				case !wanted && at != "":
					err = errors.Join(err, unset(p, at))
				}
			}
			return err
		},
	}}
}

// cycles are the usual settings of each frequency of snapshots.
var cycles = map[string]string{
	"hourlySchedule": `{"hoursInCycle": 4, "startTime": "04:00"}`,
	"dailySchedule":  `{"daysInCycle": 1, "startTime": "04:00"}`,
	"weeklySchedule": `{"dayOfWeeks": [{"day": "SUNDAY", "startTime": "04:00"}]}`,
}

var frequency = form.Codec{
	Read: func(p *plan.Plan, path string) string { return strings.Join(p.Keys(path), " and ") },
	Write: func(p *plan.Plan, path, cycle string) error {
		kept := cmp.Or(p.Get(plan.Member(path, cycle)), cycles[cycle])
		if kept == "" {
			return errors.New("choose hourly, daily or weekly")
		}
		return p.Set(path, fmt.Sprintf(`{%q: %s}`, cycle, kept))
	},
}

func (e *Env) snapshots(path string) form.Item {
	hourly, daily, weekly := path+".schedule.hourlySchedule", path+".schedule.dailySchedule", path+".schedule.weeklySchedule"
	start := func(cycle string) *form.Field {
		return &form.Field{Path: cycle + ".startTime", Label: "Starting at", Unit: "UTC", Example: "04:00"}
	}
	day := func(i int, path string) *form.Group {
		weekday := &form.Field{Path: path + ".day", Label: "Day", Control: form.Select}
		for _, name := range []string{"Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"} {
			weekday.Choices = append(weekday.Choices, option(strings.ToUpper(name), name))
		}
		return card(path, fmt.Sprintf("Day %d", i+1), row(weekday, start(path)))
	}
	properties := path + ".snapshotProperties"
	return together(
		&form.Field{Path: path + ".schedule", Label: "How often", Control: form.Select, As: frequency,
			Choices: []form.Choice{option("hourlySchedule", "Hourly"), option("dailySchedule", "Daily"), option("weeklySchedule", "Weekly")}},
		form.When(e.states(hourly), row(number(hourly+".hoursInCycle", "Hours between snapshots", "", ""), start(hourly))),
		form.When(e.states(daily), row(number(daily+".daysInCycle", "Days between snapshots", "", ""), start(daily))),
		form.When(e.states(weekly), e.list(weekly+".dayOfWeeks", day, adder(weekly+".dayOfWeeks", "Add a day", `{"day": "WEDNESDAY", "startTime": "04:00"}`))),
		row(
			number(path+".retentionPolicy.maxRetentionDays", "Days to keep each", "", ""),
			oneOf(path+".retentionPolicy.onSourceDiskDelete", "Once the disk is deleted", "",
				option("KEEP_AUTO_SNAPSHOTS", "Keep its snapshots"), option("APPLY_RETENTION_POLICY", "Let them expire")),
		),
		fold(properties, "Location, labels and consistency",
			row(words(properties+".storageLocations", "Storage location", "us", ""), code(properties+".chainName", "Chain name", "")),
			pairs(properties+".labels", "Snapshot labels", "env=prod"),
			checkbox(properties+".guestFlush", "Flush the guest first", "Asks the operating system for an application-consistent snapshot."),
		),
	)
}

func hours(path string) form.Item {
	return together(
		row(
			code(path+".vmStartSchedule.schedule", "Start", "A cron line, such as 0 8 * * 1-5."),
			code(path+".vmStopSchedule.schedule", "Stop", "Either may be left empty."),
		),
		&form.Field{Path: path + ".timeZone", Label: "Time zone", Example: "Europe/Amsterdam"},
		fold(path, "First and last day", row(
			&form.Field{Path: path + ".startTime", Label: "In force from", Example: "2030-01-01T00:00:00Z"},
			&form.Field{Path: path + ".expirationTime", Label: "In force until", Example: "2030-12-31T00:00:00Z"},
		)),
	)
}
