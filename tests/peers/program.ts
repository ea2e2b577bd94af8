// Runs `pulumi up` on an inline program. The classes are those of a generated SDK, cut down to what is used.
import * as pulumi from "@pulumi/pulumi";
import { LocalWorkspace } from "@pulumi/pulumi/automation";

function unset(...names: string[]): pulumi.Inputs {
    return Object.fromEntries(names.map((name) => [name, undefined]));
}

class TpuNode extends pulumi.CustomResource {
    declare readonly workerIps: pulumi.Output<string[]>;
    declare readonly name: pulumi.Output<string>;
    constructor(name: string, args: pulumi.Inputs) {
        super("hypercompute:index:TpuNode", name, { ...unset("workerIps", "name"), ...args });
    }
}

class Provider extends pulumi.ProviderResource {
    constructor(name: string, args: pulumi.Inputs) {
        super("hypercompute", name, args);
    }
}

class Fleet extends pulumi.CustomResource {
    declare readonly ready: pulumi.Output<number>;
    constructor(name: string, args: pulumi.Inputs) {
        super("hypercompute:index:Fleet", name, { ...unset("ready"), ...args });
    }
}

class AcceleratorSlice extends pulumi.ComponentResource {
    declare readonly groupId: pulumi.Output<string>;
    declare readonly instances: pulumi.Output<Record<string, unknown>[]>;
    constructor(name: string, args: pulumi.Inputs, opts: pulumi.ComponentResourceOptions) {
        super("hypercompute:index:AcceleratorSlice", name, { ...unset("groupId", "instances"), ...args }, opts, true);
    }
}

async function program() {
    const edited = process.argv[2] === "edited";
    const zone = "us-east5-b";
    const node = new TpuNode("node", {
        zone,
        acceleratorType: "v6e-4",
        networkConfig: { enableExternalIps: true },
        labels: { cost_center: edited ? "b" : "a" },
        metadata: { token: pulumi.secret("hunter2-hunter2") },
    });
    const lab = new Provider("lab", { project: "lab", zone, accessToken: "plain-token" });
    const slice = new AcceleratorSlice(
        "slice",
        {
            acceleratorType: "v6e-16",
            bootDisk: { diskSizeGb: node.workerIps.apply((ips) => 200 + ips.length) },
            metadata: { token: pulumi.secret("hunter2-hunter2") },
            desiredState: edited ? "stopped" : "running",
        },
        { providers: [lab], customTimeouts: { create: "7m" } },
    );
    const fleet = new Fleet("fleet", {
        size: edited ? 2 : 1,
        acceleratorType: "v6e-4",
        options: [{ capacity: "spot", zones: [zone], maxSlices: 4 }],
    });
    const found = node.id.apply((name) => pulumi.runtime.invoke("hypercompute:index:getNode", { name }));
    return { node: found, group: slice.groupId, instances: slice.instances, ready: fleet.ready };
}

async function main() {
    const args = { projectName: "test", stackName: "dev", program };
    const stack = await LocalWorkspace.selectStack(args, { workDir: process.cwd() });
    const result = await stack.up({ onOutput: (text) => process.stderr.write(text) });
    console.log(JSON.stringify(result.summary.resourceChanges));
}

main().catch((error) => {
    console.error(error.message);
    process.exit(1);
});
