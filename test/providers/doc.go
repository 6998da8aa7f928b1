// Package providers tests what providers and provisioners get from the engine,
// embedded and on a fleet: their processes, their surroundings, and interrupts.
package providers
