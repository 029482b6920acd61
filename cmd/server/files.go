package main

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"drover/handlers/api"
	"drover/internal/plan"
	"drover/internal/plan/source"
)

const errSetNeedsFile = usageError("--set needs a FILE, not the name of a saved plan")

// setFlag defines --set. It refuses an empty value, which is what a shell makes of a variable that is missing.
func setFlag(f *flags) *[]source.Setting {
	var settings []source.Setting
	f.Func("set", "Set a field of every plan, as `PATH=VALUE`; null removes it. Repeat the flag for more", func(text string) error {
		path, value, _ := strings.Cut(text, "=")
		switch {
		case path == "" || value == "":
			return errors.New("it must be PATH=VALUE, or PATH=null to remove a field")
		case value == "null":
			value = ""
		}
		settings = append(settings, source.Setting{Path: path, Value: value})
		return nil
	})
	return &settings
}

// loadPlans reads every document of the given files and folders, in order. What cannot be read is a document with faults.
func (t *terminal) loadPlans(arguments []string, settings []source.Setting) []*source.Document {
	loader := source.Loader{Getenv: t.getenv, Settings: settings, Secrets: t.secrets,
		ReadFile: func(name string) ([]byte, error) { return t.readFile(name, plan.MaxSize) }}
	var documents []*source.Document
	argumentOf := map[*source.Document]string{}
	for _, argument := range arguments {
		files, err := planFiles(argument)
		if err != nil {
			documents = append(documents, source.Unreadable(argument, err))
		}
		for _, file := range files {
			for _, document := range loader.Load(file) {
				documents, argumentOf[document] = append(documents, document), argument
			}
		}
	}
	documents = withoutBases(documents)
	refuseDuplicates(documents, argumentOf)
	return documents
}

// loadPlan reads a file that must hold one plan.
func (t *terminal) loadPlan(file string, settings []source.Setting) (*source.Document, error) {
	documents := t.loadPlans([]string{file}, settings)
	if len(documents) != 1 {
		return nil, fmt.Errorf("%s holds %d plans, and this takes one", file, len(documents))
	}
	if faults := faultsOf(documents[0]); len(faults) > 0 {
		printFindings(t.err, "", faults)
		return nil, fileError{file, errors.New("the plan cannot be read")}
	}
	if documents[0].Key().Kind == plan.CampaignKind {
		return nil, fmt.Errorf("%s is a campaign, and this takes a plan", file)
	}
	return documents[0], nil
}

// planFiles returns the plans' files in a folder, by name. Anything else stands for itself.
func planFiles(argument string) ([]string, error) {
	if info, _ := os.Stat(argument); argument == "-" || info == nil || !info.IsDir() {
		return []string{argument}, nil
	}
	entries, err := os.ReadDir(argument)
	if err != nil {
		return nil, err
	}
	var files []string
	for _, entry := range entries {
		name := entry.Name()
		isPlan := slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
		if isPlan && !entry.IsDir() && name[0] != '_' && name[0] != '.' {
			files = append(files, filepath.Join(argument, name))
		}
	}
	if len(files) == 0 {
		return nil, errors.New("the folder has no .yaml, .yml or .json file but those that begin with _, and its subfolders are not read")
	}
	return files, nil
}

// withoutBases leaves out a file that begins with _ and that another extends, as a shell's *.yaml brings along.
func withoutBases(documents []*source.Document) []*source.Document {
	bases := map[string]bool{}
	for _, document := range documents {
		for _, base := range document.Bases {
			bases[base] = strings.HasPrefix(filepath.Base(base), "_")
		}
	}
	kept := slices.DeleteFunc(slices.Clone(documents), func(d *source.Document) bool { return bases[filepath.Clean(d.Start.File)] })
	if len(kept) == 0 { // they extend each other, which their faults say
		return documents
	}
	return kept
}

// refuseDuplicates catches the environment that has kept another's name, and would overwrite it. Whole files that are
// named one by one may still be revisions of one plan.
func refuseDuplicates(documents []*source.Document, argumentOf map[*source.Document]string) {
	first := map[plan.Key]*source.Document{}
	for _, d := range documents {
		if len(d.Faults) > 0 || d.Key().Name == "" {
			continue
		}
		earlier := first[d.Key()]
		if earlier == nil {
			first[d.Key()] = d
			continue
		}
		together := argumentOf[d] == argumentOf[earlier] || len(d.Bases)+len(earlier.Bases) > 0
		if together && !bytes.Equal(d.JSON(), earlier.JSON()) {
			d.Refuse(d.Start, plan.RuleDuplicatePlan, "name",
				"%s describes %s too, so one would undo the other. Give each its own name, project or location.", earlier, d.Key().Name)
		}
	}
}

// faultsOf returns what keeps a document from being sent.
func faultsOf(document *source.Document) []api.Finding {
	findings := []api.Finding{}
	for _, fault := range document.Faults {
		findings = append(findings, placed(api.FindingsOf(plan.Findings{fault.Finding})[0], fault.Place))
	}
	return findings
}

// locate points findings about a document that was sent at the files that their values came from. It changes the
// findings, and returns them.
func locate(document *source.Document, findings []api.Finding) []api.Finding {
	for i, finding := range findings {
		findings[i] = placed(finding, document.Locate(finding.Field))
	}
	return findings
}

func placed(finding api.Finding, at source.Place) api.Finding {
	finding.File, finding.Line = at.File, at.Line
	if at.Secret {
		finding.Message, finding.Fix = plan.HideQuoted(finding.Message), nil
	}
	return finding
}

// blame says which document an error is about, if there is one.
func blame(document *source.Document, err error) error {
	if err == nil {
		return nil
	}
	if refusal, refused := errors.AsType[*api.Error](err); refused {
		locate(document, refusal.Findings)
	}
	return fileError{document.String(), err}
}
