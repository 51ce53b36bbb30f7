;;; emacs -Q --batch -l emacs.el  -*- lexical-binding: t -*-
(require 'jsonrpc)

(defun lifeloop-start ()
  (make-instance
   'jsonrpc-process-connection
   :name "lifeloop"
   :process (lambda ()
              (make-process :name "lifeloop" :command '("lifeloop" "serve")
                            :connection-type 'pipe :coding 'utf-8-emacs-unix :noquery t
                            :stderr (get-buffer-create "*lifeloop stderr*")))))

(let ((first (lifeloop-start))
      (blob (base64-encode-string (encode-coding-string "half a thought" 'utf-8) t)))
  (jsonrpc-request first :continuation.put (list :thread "chat-7" :key "draft" :blob blob))
  (jsonrpc-shutdown first))

(let* ((second (lifeloop-start))
       (stored (jsonrpc-request second :continuation.get '(:thread "chat-7" :key "draft"))))
  (princ (decode-coding-string (base64-decode-string (plist-get stored :blob)) 'utf-8))
  (terpri)
  (condition-case refusal
      (jsonrpc-request second :continuation.get '(:thread "chat-7" :key "absent"))
    (jsonrpc-error
     (princ (plist-get (alist-get 'jsonrpc-error-data (cddr refusal)) :error))
     (terpri)))
  (jsonrpc-shutdown second))
