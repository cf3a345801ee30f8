version 1.1

workflow align {
  scatter (sample in ["a", "b"]) {
    call align_reads
  }
}

task align_reads {
  command <<< echo aligned >>>
  runtime {
    cpu: 4
    memory: "8 GiB"
    docker: "example/app:1"
  }
}
