package selftest

import (
	"cmp"
	"encoding/json"
	"regexp"
	"strings"
)

// A recording is meant to be handed on. What it hides becomes the sandbox's own project and network, so that it can be
// replayed there.
const (
	standInProject = "demo-project"
	standInNumber  = "123456789012"
	hidden         = `"(hidden)"`
)

// withoutMetadata hides the value of every metadata item in a JSON document, and who asked for an operation.
func withoutMetadata(document json.RawMessage) json.RawMessage {
	return hideWithin(document, "", false)
}

// hideWithin takes the value of a member, with its name and whether it lies within metadata.
func hideWithin(value json.RawMessage, name string, inMetadata bool) json.RawMessage {
	var members map[string]json.RawMessage
	var items []json.RawMessage
	switch {
	case json.Unmarshal(value, &members) == nil && members != nil:
		for member, inner := range members {
			members[member] = hideWithin(inner, member, inMetadata || name == "metadata")
		}
		value, _ = json.Marshal(members) // it has just been read
	case json.Unmarshal(value, &items) == nil && items != nil:
		for i, item := range items {
			items[i] = hideWithin(item, name, inMetadata)
		}
		value, _ = json.Marshal(items) // likewise
	case name == "user", inMetadata && name != "key" && name != "kind" && name != "fingerprint" && string(value) != "null":
		return json.RawMessage(hidden)
	}
	return value
}

var (
	emailAddress = regexp.MustCompile(`[\w.+-]+@[\w-]+(\.[\w-]+)+`)
	// projectNamed finds the ID or the number of a project, such as a Shared VPC's host, wherever Google writes one.
	projectNamed = regexp.MustCompile(`projects/([a-z0-9][-a-z0-9.:]*[a-z0-9])|project(?:_number:| #?|=)(\d{6,})|(\d{6,})(?:-compute)?@`)
	word         = regexp.MustCompile(`[a-z0-9][-a-z0-9]*`)
	networkNamed = regexp.MustCompile(`/(networks|subnetworks)/[-a-z0-9]+`)
)

// withoutNames replaces every project but that of the public image, every network and subnet, and every email address.
func withoutNames(text, project string) string {
	standIns := map[string]string{project: standInProject}
	for _, match := range projectNamed.FindAllStringSubmatch(text, -1) {
		name := strings.Join(match[1:], "")
		standIns[name] = standInProject
		if strings.Trim(name, "0123456789") == "" {
			standIns[name] = standInNumber
		}
	}
	delete(standIns, imageProject)
	text = emailAddress.ReplaceAllString(text, "hidden@example.com")
	for name, standIn := range standIns {
		if strings.Contains(name, ":") { // an ID with a domain is more than one word
			text = strings.ReplaceAll(text, name, standIn)
		}
	}
	text = word.ReplaceAllStringFunc(text, func(found string) string { return cmp.Or(standIns[found], found) })
	return networkNamed.ReplaceAllString(text, "/$1/default")
}
