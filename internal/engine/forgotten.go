package engine

import (
	"strings"
	"time"
)

// NoWayToLook is why a Forgotten create stays pending if it has no Locator.
const NoWayToLook = "there is no way to look for it"

// Forgotten describes a planned create that a restored fleet may have made since its snapshot.
func Forgotten(address, resourceType string, holds []string, scope Scope, now time.Time) Pending {
	return Pending{
		Address: address, Type: resourceType, Action: ActionCreate, Holds: holds,
		Since: now.UTC(), Values: scope.ShownValues(), Forgotten: true,
	}
}

// Because gives a Forgotten create with what a check has found out about it.
func (p Pending) Because(finding string) Pending {
	p.Reason = "It may have been made before the fleet was restored: " + strings.TrimSuffix(finding, ".") + "."
	return p
}
