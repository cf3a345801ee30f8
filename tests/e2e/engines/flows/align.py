from metaflow import FlowSpec, batch, resources, step


class AlignFlow(FlowSpec):
    @step
    def start(self):
        self.next(self.align_reads)

    @resources(cpu=4, memory=8192)
    @batch(image="example/app:1")
    @step
    def align_reads(self):
        self.next(self.end)

    @step
    def end(self):
        pass


if __name__ == "__main__":
    AlignFlow()
