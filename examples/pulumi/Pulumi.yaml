name: site
description: A folder of pages, made by a dynamic provider. It needs no cloud and no plugin.
runtime: nodejs
config:
  audience:
    default: world
