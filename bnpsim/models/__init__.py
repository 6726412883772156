"""The priors. A model of type `some_name` is the class `SomeName` in the module `some_name`."""
