package main

import (
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
	"github.com/pulumi/pulumi/sdk/v3/go/pulumi/config"
)

type thing struct {
	pulumi.CustomResourceState
	Value  pulumi.AnyOutput `pulumi:"value"`
	Serial pulumi.AnyOutput `pulumi:"serial"`
}

func program(ctx *pulumi.Context) error {
	inputs := func(key string) pulumi.Map {
		var object map[string]any
		config.RequireObject(ctx, key, &object)
		return pulumi.ToMap(object)
	}
	register := func(name string, inputs pulumi.Map) *thing {
		t := &thing{}
		check(ctx.RegisterResource("toy:index:Thing", ctx.Stack()+"-"+name, inputs, t))
		return t
	}
	size := config.Require(ctx, "size")
	site := register("site", inputs("site"))
	db := register("db", pulumi.Map{"value": config.RequireSecret(ctx, "password"), "fixed": pulumi.String(size)})
	if config.Get(ctx, "extra") != "" {
		extra := inputs("extra")
		extra["after"] = pulumi.Array{site.ID(), db.ID()}
		register("extra", extra)
	}
	ctx.Export("site", site.Serial)
	ctx.Export("password", db.Value)
	ctx.Export("nested", pulumi.Any(map[string]any{"sizes": []any{1, size}}))
	return ctx.Log.Warn("mind the gap", nil)
}
