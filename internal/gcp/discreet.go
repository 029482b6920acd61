package gcp

import "regexp"

// quotedSecret matches Google's way of refusing a field, which quotes its value, where that value may be a secret. The
// value may hold quotes itself, so the match runs to the last.
var quotedSecret = regexp.MustCompile(`(?s)(Invalid value for field '[^']*(?:metadata|rawKey|rsaEncryptedKey)[^']*': )'.*'`)

// discreet takes such a value out of a message, which is bound for logs, events and notifications.
func discreet(message string) string { return quotedSecret.ReplaceAllString(message, "$1(hidden)") }
