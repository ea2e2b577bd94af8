from tests.support.samples import Sample

SAMPLES = [Sample("InstanceTemplate", {"machine_type": "ct6e-standard-4t"}, replace={"capacity": "spot"})]
